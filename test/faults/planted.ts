/** "checker:ID" checks one workflow of test/checker/workflows.ts. Those after "paths" are the simulator's modes. */
export type Detector =
  | `checker:${string}`
  | "paths"
  | "simulator"
  | "threads"
  | "rules"
  | "threads+rules"
  | "trees"
  | "transactions"
  | "shifts";

export interface Objection {
  text: string;
  /** The simulator's. */
  seed?: number;
}

export interface Fault {
  name: string;
  by: Detector;
  file: string;
  /** Text that stands exactly once in the file, and what takes its place. */
  edit: [string, string];
}

const fault = (name: string, by: Detector, file: string, ...edit: [string, string]): Fault => ({
  name,
  by,
  file,
  edit,
});

// biome-ignore format: one fault to a line.
export const FAULTS: Fault[] = [
  fault("a model call is not counted", "checker:plain", "actions/attempt.ts", "spend(context.spent, { modelCalls })", "context.spent"),
  fault("a recovery spends nothing", "checker:plain", "actions/recovery.ts", "{ [REMEDY_LINES[remedy]]: 1 }", "{}"),
  fault("a takeover spends nothing", "checker:plain", "actions/attempt.ts", "{ takeovers: 1 }", "{}"),
  fault("a tool call is not counted", "checker:tools", "actions/dispatch.ts", "{ toolCalls: calls.length }", "{}"),
  fault("a request is sent over budget", "checker:tools", "guards/budget.ts", "shortfall(context, requestNeeds(context, event)) === undefined", "true"),
  fault("a terminal state is revived", "checker:plain", "machines/step.ts", 'if (isTerminal(record.state)) return ignore(record, event, "run_ended");', 'if (isTerminal(record.state)) return apply({ ...record, state: "invoking" }, event, version);'),
  fault("a stale result advances the run", "checker:plain", "machines/step.ts", "event.effectId !== record.effect?.id", "false"),
  fault("a wait has no deadline", "checker:routed", "actions/lifecycle.ts", "nowMs + (policy.clarificationMs ?? DAY_MS)", "undefined"),
  fault("a repeated failure counts as progress", "checker:plain", "guards/recovery.ts", " && !isStalled(context) && ", " && "),
  fault("a hard failure goes to recovery", "checker:checked", "machines/control-loop.ts", '"hasHardFailure", target: "rejected"', '"hasHardFailure", target: "recoverable"'),
  fault("a fallback skips the hard checks", "checker:checked", "workflow/stages.ts", "[...binding, ...own]", "own"),
  fault("a fallback's value is accepted", "checker:checked", "guards/candidate.ts", "return origin !== undefined;", "return false;"),
  fault("a degraded result has no label", "checker:checked", "actions/recovery.ts", "degraded: { label, preserves, lost, notice }, failure: origin", "failure: origin"),
  fault("the digest is skipped", "checker:checked", "guards/standing.ts", "event.digest !== digestOf(run, request)", "false"),
  fault("any role may approve", "checker:checked", "guards/standing.ts", "reviewer.roles?.includes(gate.role ?? DEFAULT_ROLE) === true", "true"),
  fault("requesters approve their own requests", "checker:checked", "guards/standing.ts", "reviewer.id !== run.actor && ", ""),
  fault("a standing policy opens a role's gate", "checker:tools", "guards/standing.ts", " && !asksForPerson", ""),
  fault("a grant outlives a change of policy", "checker:tools", "actions/screening.ts", " || grant.policy !== call.policy", ""),
  fault("two planned writes run on one approval", "checker:planned", "actions/screening.ts", "grants.splice(at, 1)", "grants.slice(at, 1)"),
  fault("a plan's approval is given twice", "checker:planned", "actions/approval.ts", "grants: grantsOf(request, event)", "grants: [...grantsOf(request, event), ...grantsOf(request, event)]"),
  fault("a plain write is repeated", "checker:tools", "guards/calls.ts", "isWrite(call) && !call.idempotent", "false"),
  fault("a write is ruled out before its deadline", "checker:tools", "guards/calls.ts", "event.happened || event.atMs >= (call.deadlineAtMs ?? 0)", "true"),
  fault("a loop goes on after its warning", "checker:tools", "guards/calls.ts", "return warned === true;", "return false;"),
  fault("a route is tried twice", "checker:routed", "run/needs.ts", "!triedRoutes?.includes(route)", "true"),
  fault("hard checks don't run again on approval", "paths", "execution/decision.ts", 'check.onFail === "reject"', "false"),
  fault("input guards are not asked", "paths", "actors/clearance/index.ts", "definition.options.inputGuards,", "undefined,"),
  fault("a worker acts before the commit", "simulator", "run/states.ts", '["invocation", "reservation", "dispatch", "approval"]', "[]"),
  fault("the store skips the version check", "simulator", "persistence/commit-rules.ts", "head.version !== commit.expectedVersion", "false"),
  fault("a write ignores a lost lease", "simulator", "actors/dispatch.ts", "!(await execution.confirmLease())", "false"),
  fault("a late reply is not charged", "simulator", "runtime/driver/driver.ts", "await settleUnrecorded(env, record.context.run, cause.charges);", ""),
  fault("a wait for a busy provider spends nothing", "checker:plain", "actions/recovery.ts", "throttles: 1, ", ""),
  fault("a check is asked again for ever", "checker:plain", "actions/lifecycle.ts", "{ checkRetries: 1 }", "{}"),
  fault("a lost call is written off too cheaply", "simulator", "actions/attempt.ts", "most?.cost ?? leastCost", "0"),
  fault("a reply is dropped in an outage", "simulator", "runtime/driver/driver.ts", "return version > 0 && (", "return version < 0 && ("),
  fault("a process takes over its own run", "simulator", "runtime/driver/coordinator.ts", "holders.has(holder) || !outages.trustsLapsedLeases", "false"),
  fault("a run works without its thread's turn", "threads", "runtime/driver/driver.ts", 'if (at === 0) return "first";', 'if (at >= 0) return "first";'),
  fault("a write that is pending in its thread is asked for again", "threads", "actors/screening.ts", "if (inThread.isPending)", "if (false)"),
  fault("a write that ran in its thread is not marked as a repeat", "threads", "execution/thread/writes.ts", 'state === "done" || state === "unknown"', "false"),
  fault("a regenerated turn stays in its thread's requests", "threads", "run/thread/log.ts", " && !isBefore(turn.droppedAt, upTo)", ""),
  fault("once: a reviewer may overrule a name that is taken", "checker:ruled", "guards/calls.ts", 'outcome === "duplicate"', "false"),
  fault("once: an unknown write gives up its name", "checker:ruled", "run/reservations.ts", 'isTerminal(state) ? "unknown"', 'isTerminal(state) ? "free"'),
  fault("once: a name holds only within its run", "rules", "execution/calls/rules.ts", "String(thing)", "String(thing) + this.#execution.context.run.id"),
  fault("once: a name lapses after its write", "rules", "execution/calls/reservations.ts", "windowMs === undefined ? undefined :", "windowMs === undefined ? atMs :"),
  fault("auto.when: a no approves", "rules", "execution/calls/rules.ts", '"")) !== true', '"")) === undefined'),
  fault("auto.when: a call is approved though another rule has failed", "rules", "actors/screening.ts", "share && !referrals", "share"),
  fault("auto.when: a standing policy opens its gate", "rules", "run/approval.ts", " || auto !== undefined", ""),
  fault("auto.when: a repeat in a thread is approved", "threads+rules", "actors/screening.ts", "revised || duplicateOf ?", "revised ?"),
  fault("cap: a store that can't say counts as room", "checker:ruled", "guards/calls.ts", 'outcome === "held"', 'outcome === "held" || outcome === "cap_unavailable"'),
  fault("cap: calls are counted, not amounts", "rules", "execution/calls/reservations.ts", "amount: units, most", "amount: 1, most"),
  fault("cap: a share ends with its write", "rules", "execution/calls/reservations.ts", "atMs + windowMs", "atMs"),
  fault("quorum: one reviewer too few is enough", "checker:ruled", "guards/approval.ts", "?? 0) + 1 <", "?? 0) + 2 <"),
  fault("quorum: one reviewer counts twice", "checker:ruled", "guards/standing.ts", "isSecondVote && event.value === undefined", "false"),
  fault("quorum: its function's answer is dropped", "rules", "execution/calls/rules.ts", "...approval, role, quorum }", "...approval, role }"),
  fault("quorum: one reviewer is enough when its function fails", "rules", "execution/calls/rules.ts", "QUORUM_IN_DOUBT = 2", "QUORUM_IN_DOUBT = 1"),
  fault("role: its function's answer is dropped", "rules", "execution/calls/rules.ts", '"a role\'s name")) ?? ROLE_IN_DOUBT', '"a role\'s name")) ? "manager" : ROLE_IN_DOUBT'),
  fault("role: any approver will do when its function fails", "rules", "execution/calls/rules.ts", "ROLE_IN_DOUBT = ADMIN_ROLE", 'ROLE_IN_DOUBT = "approver"'),
  fault("correction: revised arguments pass for the model's own", "checker:ruled", "actions/screening.ts", "revised: true, ", ""),
  fault("correction: a rule approves revised arguments", "rules", "actors/screening.ts", "referral || revised ||", "referral ||"),
  fault("correction: it keeps the votes for the old candidate", "checker:corrected", "actions/approval.ts", "candidate: terms.subject, corrected: true", "candidate: terms.subject, corrected: true, requests: opened.requests?.map((request) => ({ ...request, votes: context.requests?.[0]?.votes }))"),
  fault("correction: under a quorum it gets no new request", "checker:corrected", "guards/approval.ts", "event.terms !== undefined &&", "false &&"),
  fault("tree: a child's share is not set aside", "trees", "actions/lending.ts", "lent: shares.reduce(spend, lent)", "lent"),
  fault("tree: a child is not held to its share", "trees", "runtime/family/children.ts", "{ ...child.share, lifetimeMs }", "{ lifetimeMs }"),
  fault("tree: what a child spent comes back to its parent", "trees", "run/shares.ts", " + (spent[line] ?? 0)", ""),
  fault("tree: a parent ends before its children", "trees", "guards/pending.ts", "isWriteInFlight(context) || hasLiveChildren(context)", "isWriteInFlight(context)"),
  fault("tree: a child's id does not follow from its parent", "trees", "runtime/family/children.ts", "id: childIdIn(record.context, call),", "id: childIdIn(record.context, call) + (env.now() % 7 ? '' : 'a'),"),
  fault("tree: a degraded child passes for accepted", "trees", "runtime/family/parent.ts", 'if (view.status === "accepted")', 'if (view.status === "accepted" || view.status === "degraded")'),
  fault("tree: a child's receipts stay with the child", "trees", "runtime/family/parent.ts", "receipts: receipts.map(keep)", "receipts: []"),
  fault("tree: its runs share no log of writes", "trees", "runtime/threads/write-log.ts", "homeOf(run.id) !== undefined || policy.hasChildren || run.fork", "run.id.startsWith('run_t')"),
  fault("tree: a twin that came after screening is overlooked", "trees", "execution/thread/writes.ts", "isGoingAhead && log.writesLike", "false && log.writesLike"),
  fault("token: its secret is not checked", "trees", "runtime/api/completions.ts", "!isTokenOf(context.run, callId, token) || ", ""),
  fault("token: another tenant may use it", "trees", "runtime/api/completions.ts", " || !canSee(viewer, context.run)", ""),
  fault("token: a malformed output is taken", "trees", "runtime/api/completions.ts", "if (!parsed.ok)", "if (false)"),
  fault("token: it is left in audit copies", "trees", "tools/personal-data/credentials.ts", "pawlcb_", "pawlxx_"),
  fault("steering: a candidate from before the message is accepted", "trees", "machines/control-loop.ts", '{ guard: "isSteered", target: "prepared", actions: "withdrawCandidate", meta: edge.withdrawCandidate },', ""),
  fault("steering: calls from before the message run", "trees", "actions/screening.ts", "return isSteered(context) ?", "return false ?"),
  fault("compaction: a result is split from its call", "trees", "run/conversation/cuts.ts", 'while (dropTo > 0 && list.messages[dropTo]?.role === "tool") dropTo++;', "if (dropTo > 0) dropTo++;"),
  fault("compaction: a summary takes the place of a message", "trees", "run/conversation/cuts.ts", 'if (of === "thread") return isNotice(message)', "if (true) return isNotice(message)"),

  fault("transaction: one in doubt goes to an operator", "checker:transactional", "guards/calls.ts", "isEnding(context) || !mayRepeatCalls(context))", "isEnding(context))"),
  fault("transaction: a run ends without looking for its receipt", "checker:transactional", "guards/calls.ts", "transactional && !isClosing", "false"),
  fault("transaction: a repeat is paid for after its closing", "checker:transactional", "guards/calls.ts", "inDoubt.isClosing === true || ", ""),
  fault("transaction: each dispatch has a receipt of its own", "transactions", "execution/calls/transactions.ts", "{ runId, callId, holder, ...limits }", "{ runId, callId: callId + holder, holder, ...limits }"),
  fault("transaction: it is said to have failed without a look", "transactions", "actors/dispatch.ts", "(call.transactional ? closeCall : failure)", "failure"),
  fault("shift: it starts a write that can outlast it", "shifts", "runtime/shift.ts", "(call.deadlineAtMs ?? 0) > this.#cutOffAtMs", "false"),
  fault("shift: what it cuts off keeps its lease", "shifts", "runtime/driver/driver.ts", "untilMs: env.now() };", "untilMs: env.now() + env.leaseMs };"),
];
