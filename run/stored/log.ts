import { type Json, withoutGaps } from "../../base/json.ts";
import type { TokenUsage } from "../../base/model.ts";
import { TOKEN_SHARES } from "../../base/usage.ts";
import type { BudgetLine, Spent } from "../budget.ts";
import type { AuditedCall, ControlEvent } from "../control-event.ts";
import { corrupt, parseJson } from "./format.ts";
import type { Payloads } from "./payloads.ts";
import { lengthen, shorten } from "./phrases.ts";

// An entry of a run's log is a JSON list of one commit's events, under short keys and without what the event before
// implies, with its common phrases shortened. Each field is named here, twice, because a loop over a table of them takes three times as long.

type Packed = ReturnType<typeof pack>;

/** `null` clears what the event before had. */
function ifChanged<T>(value: T | undefined, implied: T | undefined): T | null | undefined {
  return value === implied ? undefined : (value ?? null);
}

function orImplied<T>(stored: T | null | undefined, implied: T | undefined): T {
  return (stored === undefined ? implied : (stored ?? undefined)) as T;
}

/** Spending only grows, so the lines that changed say it all. */
function grownLines(before: Spent, after: Spent): Spent | undefined {
  if (before === after) return undefined;
  const grown: Spent = {};
  for (const line in after)
    if (after[line as BudgetLine] !== before[line as BudgetLine]) grown[line as BudgetLine] = after[line as BudgetLine];
  return grown;
}

type PackedUsage = [input: number, output: number, estimated: boolean, ...shares: number[]];

function packUsage(usage: TokenUsage): PackedUsage {
  const shares = TOKEN_SHARES.map((name) => usage[name] ?? 0);
  while (shares.at(-1) === 0) shares.pop();
  return [usage.inputTokens, usage.outputTokens, usage.estimated, ...shares];
}

function unpackUsage([inputTokens, outputTokens, estimated, ...shares]: PackedUsage): TokenUsage {
  const usage: TokenUsage = { inputTokens, outputTokens, estimated };
  for (const [at, name] of TOKEN_SHARES.entries()) if (shares[at]) usage[name] = shares[at];
  return usage;
}

function withoutText(call: AuditedCall): AuditedCall {
  return { ...call, args: undefined, output: undefined };
}

function pack(event: ControlEvent, before: ControlEvent | undefined) {
  const { budget, attempt, usage } = event;
  return {
    w: ifChanged(event.workflow, before?.workflow),
    wv: ifChanged(event.workflowVersion, before?.workflowVersion),
    h: ifChanged(event.harness, before?.harness),
    x: ifChanged(event.correlationId, before?.correlationId ?? event.runId),
    k: ifChanged(event.kind, before?.kind ?? "transition"),
    v: ifChanged(event.version, before?.version),
    n: ifChanged(event.sequence, before && before.sequence + 1),
    e: ifChanged(event.transition, before?.transition),
    f: ifChanged(event.from, before?.to),
    t: ifChanged(event.to, before?.to),
    g: ifChanged(event.trigger, before?.trigger),
    o: ifChanged(event.owner, before?.owner ?? "harness"),
    r: ifChanged(event.reason, before?.reason),
    at: event.at === before?.at ? undefined : Date.parse(event.at) - (before ? Date.parse(before.at) : 0),
    p: ifChanged(event.policy, before?.policy),
    s: ifChanged(event.stage, before?.stage),
    ro: ifChanged(event.route, before?.route),
    pr: ifChanged(event.prompt, before?.prompt),
    cx: ifChanged(event.context, before?.context),
    c: ifChanged(event.candidate, before?.candidate),
    rd: event.redacted,
    ca: event.cause,
    fp: event.fingerprint,
    su: event.supersedes,
    fo: event.forkOf,
    ch: event.checks,
    a: attempt && {
      t: attempt.type,
      i: attempt.id,
      m: attempt.model,
      r: attempt.request,
      p: attempt.promptHash,
      c: attempt.consulting,
      e: attempt.entry,
      s: attempt.settings,
      b: attempt.break,
      v: attempt.provisional,
    },
    u: usage && packUsage(usage),
    co: event.cost,
    ap: event.approvals,
    cl: event.call && withoutText(event.call),
    oc: event.outcome,
    tr: event.transfer,
    dg: event.degraded,
    ev: event.evidence,
    fa: event.facts,
    i: event.kind === "ignored" ? event.id : undefined,
    b: budget.before === before?.budget.after ? undefined : budget.before,
    d: grownLines(budget.before, budget.after),
    l: budget.limits,
  };
}

function unpack(runId: string, stored: Packed, before: ControlEvent | undefined): ControlEvent {
  const { a: attempt, u: usage } = stored;
  const kind = orImplied(stored.k, before?.kind ?? "transition");
  const version = orImplied(stored.v, before?.version);
  const sequence = orImplied(stored.n, before && before.sequence + 1);
  const spent = (stored.b ?? before?.budget.after) as Spent;
  return withoutGaps({
    id: stored.i ?? `${runId}:${sequence}`,
    runId,
    workflow: orImplied(stored.w, before?.workflow),
    workflowVersion: orImplied(stored.wv, before?.workflowVersion),
    harness: orImplied(stored.h, before?.harness),
    correlationId: orImplied(stored.x, before?.correlationId ?? runId),
    kind,
    version,
    priorVersion: kind === "ignored" ? version : version - 1,
    sequence,
    transition: orImplied(stored.e, before?.transition),
    from: orImplied(stored.f, before?.to),
    to: orImplied(stored.t, before?.to),
    trigger: orImplied(stored.g, before?.trigger),
    owner: orImplied(stored.o, before?.owner ?? "harness"),
    reason: orImplied(stored.r, before?.reason),
    at: new Date((before ? Date.parse(before.at) : 0) + (stored.at ?? 0)).toJSON(),
    policy: orImplied(stored.p, before?.policy),
    stage: orImplied(stored.s, before?.stage),
    route: orImplied(stored.ro, before?.route),
    prompt: orImplied(stored.pr, before?.prompt),
    context: orImplied(stored.cx, before?.context),
    candidate: orImplied(stored.c, before?.candidate),
    redacted: stored.rd,
    cause: stored.ca,
    fingerprint: stored.fp,
    supersedes: stored.su,
    forkOf: stored.fo,
    checks: stored.ch,
    attempt:
      attempt &&
      withoutGaps({
        type: attempt.t,
        id: attempt.i,
        model: attempt.m,
        request: attempt.r,
        promptHash: attempt.p,
        consulting: attempt.c,
        entry: attempt.e,
        settings: attempt.s,
        break: attempt.b,
        provisional: attempt.v,
      }),
    usage: usage && unpackUsage(usage),
    cost: stored.co,
    approvals: stored.ap,
    call: stored.cl,
    outcome: stored.oc,
    transfer: stored.tr,
    degraded: stored.dg,
    evidence: stored.ev,
    facts: stored.fa,
    budget: withoutGaps({ before: spent, after: { ...spent, ...stored.d }, limits: stored.l }),
  } satisfies Record<Exclude<keyof ControlEvent, "count" | "provenance">, unknown>);
}

export function packEvents(events: ControlEvent[]): string {
  return shorten(JSON.stringify(events.map((event, at) => pack(event, events[at - 1]))));
}

/** Format 1 kept a call's redacted arguments and output in the entry itself. One that is not plain JSON is left alone. */
export function entryWithoutText(entry: string): string {
  try {
    const packed: Packed[] = JSON.parse(entry);
    return JSON.stringify(packed.map((event) => (event.cl ? { ...event, cl: withoutText(event.cl) } : event)));
  } catch {
    return entry;
  }
}

export function unpackEvents(runId: string, entry: string): ControlEvent[] {
  const packed = parseJson(runId, lengthen(entry), "an entry of its log");
  if (!Array.isArray(packed)) throw corrupt(runId, "an entry of its log is not a list");
  if (packed.length > 0 && typeof packed[0]?.at !== "number") throw corrupt(runId, "an entry of its log has no time");
  let before: ControlEvent | undefined;
  return packed.map((stored: Packed) => (before = unpack(runId, stored, before)));
}

/** The events of some entries, with the redacted copies of their text as long as the run has its payloads. */
export async function readEvents(runId: string, entries: string[], payloads?: Payloads): Promise<ControlEvent[]> {
  const events = entries.flatMap((entry) => unpackEvents(runId, payloads ? entry : entryWithoutText(entry)));
  if (!payloads) return events;
  const calls = events.flatMap(({ call }) => (call?.redacted ? call : []));
  await payloads.load([
    ...calls.flatMap(({ redacted }) => [redacted?.args, redacted?.output]),
    ...events.map(({ redacted }) => redacted?.provenance),
  ]);
  for (const event of events) {
    const ref = event.redacted?.provenance;
    if (ref !== undefined && payloads.has(ref)) event.provenance = await payloads.get<Json>(ref);
  }
  for (const call of calls) {
    for (const field of ["args", "output"] as const) {
      const ref = call.redacted?.[field];
      if (ref !== undefined && payloads.has(ref)) call[field] = await payloads.get<Json>(ref);
    }
  }
  return events;
}
