import { COMPUTED } from "../../run/approval.ts";
import { RECALL_TOOL } from "../../run/conversation/cuts.ts";
import type { Fact, ProposedCall, Screening } from "../../run/events.ts";
import type { Call, Gate, RunContext, Terms } from "../../run/record.ts";
import { callsOf } from "../../run/turn.ts";
import { isSdkTool } from "../../tools/tool.ts";
import { describeGate, mayMeet, roleToCover } from "../gates.ts";
import { type ToolClass, toolNamed, toolsAt, type World } from "../world.ts";
import { isOvertaken } from "./conversation.ts";
import { combinations, type Offer, type Offers, type Reports, unanswered } from "./offer.ts";
import { mayRunNameless, needsOf } from "./reservations.ts";
import { isByRule } from "./signatures.ts";

// What can be reported of tool calls. Which tool a call is for makes no difference until it is screened, so it is
// chosen there.

export const UNCHOSEN = "(a tool)";
const NO_SUCH_TOOL = "(no such tool)";
const ARGS = "arguments";
export const POLICY = "tool's rules";
const TIMEOUT_MS = 1;

const upTo = (most: number): number[] => Array.from({ length: most }, (_, index) => index + 1);
const callTo = (tool: string, args?: string): ProposedCall => ({ toolCallId: "call", tool, input: "input", args });

function proposal(who: string, count: number, loaded?: RunContext["package"]): Offer {
  return {
    says: `${who} ${count} tool call${count === 1 ? "" : "s"}`,
    fact: { type: "calls.proposed", calls: upTo(count).map(() => callTo(UNCHOSEN)), package: loaded },
  };
}

export function proposedCalls({ callsPerReply, definition }: World): Offer[] {
  const { tools = {}, dynamicTools } = definition.options;
  const proposals = upTo(callsPerReply).map((count) => proposal("the reply holds", count));
  const mayPause = dynamicTools || Object.values(tools).some((tool) => isSdkTool(tool) && tool.type === "provider");
  return mayPause ? [...proposals, { ...proposal("", 0), says: "the provider pauses the reply" }] : proposals;
}

interface Plan extends Pick<Offer, "onlyAfter"> {
  shown: string;
  terms: Pick<Terms, "calls" | "plan">;
}

/** How a plan's approval stands to one of its calls. A repeat is asked about by itself. */
type Cover = "covered" | "beyond its gate" | "a repeat" | "a repeat of an earlier turn";

function coversOf(tool: ToolClass | undefined, isListedBefore: boolean, gate: Gate): Cover[] {
  if (!tool) return ["beyond its gate"];
  if (!tool.gated) return ["covered"];
  if (!tool.gates.some((own) => mayMeet(gate, own))) return ["beyond its gate"];
  // A rule can fail, or ask for more than the plan has.
  const isComputed = tool.gates.some((own) => own.role === COMPUTED || (roleToCover(own) && gate.role === COMPUTED));
  if (isComputed || tool.computesQuorum || tool.once) return ["covered", "beyond its gate"];
  if (tool.repeatable) return ["covered"];
  return ["covered", isListedBefore ? "a repeat" : "a repeat of an earlier turn"];
}

/**
 * The lists of calls that a reviewer can be shown with a plan, and which of them the approval covers.
 * Here a plan's ref is the list itself. All calls have the same arguments, which is the case in
 * which one call's grant can be taken for another's.
 */
export function plansFor({ definition, tools, callsPerReply }: World, { outputs }: RunContext, gate: Gate): Plan[] {
  const choices = [...(tools[outputs.length + 1] ?? []), undefined];
  const lists = [...upTo(callsPerReply), 0].flatMap((count) => combinations(upTo(count).map(() => choices)));
  // Unless a calls stage came first, an earlier turn has cost a model call besides the plan's own.
  const followsCalls = definition.stages.slice(0, outputs.length).some(({ list }) => list);
  const afterATurn: Offer["onlyAfter"] = followsCalls ? undefined : ["modelCalls", 2];

  return lists.flatMap((list) => {
    const names = list.map((tool) => tool?.name ?? NO_SUCH_TOOL);
    const ways = combinations(list.map((tool, at) => coversOf(tool, list.indexOf(tool) < at, gate)));
    return ways.map((covers): Plan => {
      const calls = names
        .filter((_, at) => covers[at] === "covered")
        .map((tool) => ({ tool, args: ARGS, policy: POLICY }));
      const shown = names.map((name, at) => (covers[at]?.startsWith("a repeat") ? `${name} (${covers[at]})` : name));
      return {
        shown: shown.join(", ") || "nothing",
        terms: { calls, plan: JSON.stringify(names) },
        onlyAfter: covers.includes("a repeat of an earlier turn") ? afterATurn : undefined,
      };
    });
  });
}

export function listedCalls(world: World, { plan }: RunContext, loaded: RunContext["package"]): Offer[] {
  if (!plan) return [...upTo(world.callsPerReply), 0].map((count) => proposal("the stage lists", count, loaded));
  const calls = (JSON.parse(plan.calls) as string[]).map((tool) => callTo(tool, ARGS));
  return [{ says: "the stage lists the reviewed calls", fact: { type: "calls.proposed", calls, package: loaded } }];
}

interface Verdict {
  says: string;
  verdict: Screening;
}

function cleared(call: Call, tool: ToolClass, gate?: Gate, duplicateOf?: string): Screening & { denial?: undefined } {
  const { name, risk, gated, idempotent, transactional, expiresInMs, deferral, child } = tool;
  const args = call.args ?? (call.revised ? "revised arguments" : ARGS);
  const calls = [{ tool: name, args, policy: POLICY }];
  const terms = gate && { subject: args, policy: POLICY, calls, gate, expiresInMs, duplicateOf };
  const needs = needsOf(tool, false);
  return {
    callId: call.id,
    tool: name,
    risk,
    gated,
    args,
    policy: POLICY,
    idempotent,
    transactional,
    timeoutMs: TIMEOUT_MS,
    terms,
    needs,
    deferral,
    child: child && { ...child },
  };
}

/** A person is asked if `auto.when` says no, a rule fails, or the amount alone passes the cap. The chart sees no difference. */
function clearances(call: Call, tool: ToolClass): Verdict[] {
  const { name } = tool;
  if (!tool.gated || call.grant) {
    const verdict = cleared(call, tool);
    const nameless = {
      says: `${name} is cleared, and its \`once\` has failed each time`,
      verdict: { ...verdict, needs: undefined },
    };
    return [{ says: `${name} is cleared`, verdict }, ...(mayRunNameless(tool, call) ? [nameless] : [])];
  }
  const asked = tool.gates.map((gate) => ({
    says: `${name} is cleared${describeGate(gate, tool)}`,
    verdict: cleared(call, tool, gate),
  }));
  if (!tool.auto || call.revised || call.referral) return asked;
  const verdict = { ...cleared(call, tool), isAutomatic: true, needs: needsOf(tool, true) };
  return [...asked, { says: `the rule of ${name} says yes`, verdict }];
}

function verdictsOn(world: World, context: RunContext, call: Call): Verdict[] {
  const named = toolNamed(world, context, call.tool);
  const tools = call.tool === UNCHOSEN ? toolsAt(world, context) : named ? [named] : [];
  const known = { callId: call.id, repeat: false };
  const verdicts = tools.flatMap((tool) => clearances(call, tool));

  for (const tool of call.grant ? [] : tools.filter(({ risk, repeatable }) => risk !== "read" && !repeatable))
    for (const gate of tool.gates) {
      const says = `${tool.name} repeats a write${describeGate(gate, tool)}`;
      verdicts.push({ says, verdict: cleared(call, tool, gate, "an earlier call") });
    }

  // A denied call counts only as gated or not.
  const blocked = tools.filter(
    (tool, index) => world.keepsNames || tools.findIndex((t) => t.gated === tool.gated) === index,
  );
  for (const { name, risk, gated } of blocked) {
    const verdict = { ...known, tool: name, risk, gated, denial: "guardrail_blocked" as const };
    verdicts.push({ says: `${name} is blocked`, verdict });
  }
  if (!named?.gated) {
    const verdict = { ...known, tool: named?.name ?? NO_SUCH_TOOL, gated: true, denial: "unknown_tool" as const };
    verdicts.push({ says: "the tool is unknown", verdict });
  }
  if (named && call.grant) {
    const verdict = cleared(call, named);
    verdicts.push(
      { says: `${named.name} has changed since its approval`, verdict: { ...verdict, policy: "new rules" } },
      {
        says: `${named.name} has other arguments than were approved`,
        verdict: { ...verdict, args: "other arguments" },
      },
    );
  }
  return verdicts;
}

/** Whether a call is said to repeat a write, and none before it in its own turn could be that write. */
function repeatsEarlierTurn(calls: Call[], verdicts: Screening[]): boolean {
  const listed = new Set<string>();
  for (const call of calls) {
    const verdict = verdicts.find(({ callId }) => callId === call.id);
    if (verdict?.denial) continue;
    if (verdict?.terms?.duplicateOf && !listed.has(verdict.tool)) return true;
    listed.add(verdict?.tool ?? call.tool);
  }
  return false;
}

/** What must have happened before the calls can get these verdicts. */
function pastOf({ inThread }: World, calls: Call[], verdicts: Screening[]): Offer["onlyAfter"] {
  if (!inThread && verdicts.some(({ tool }) => tool === RECALL_TOOL)) return ["compactions", 1];
  return repeatsEarlierTurn(calls, verdicts) ? ["toolCalls", 1] : undefined;
}

function screened(world: World, calls: Call[], picks: Verdict[]): Offer {
  const verdicts = picks.map(({ verdict }) => verdict);
  return {
    says: picks.map(({ says }) => says).join(", ") || "nothing is left to screen",
    fact: { type: "calls.screened", verdicts },
    onlyAfter: pastOf(world, calls, verdicts),
  };
}

/** The verdicts of a screening that began before a message withdrew the calls. */
function tooLateToClear(world: World, context: RunContext): Offer[] {
  const withdrawn = callsOf(context).filter(({ denial }) => denial === "steered");
  return toolsAt(world, context).map((tool) => ({
    says: `${tool.name} is cleared, though a message has withdrawn it`,
    fact: {
      type: "calls.screened",
      verdicts: withdrawn.map((call) => cleared(call, tool, tool.gated ? tool.gates[0] : undefined)),
    },
  }));
}

const UNRESOLVED: Offer = {
  says: "the tools can't be resolved",
  fact: { type: "preparation.failed", code: "config_unavailable" },
};

export const screening: Reports = (world, context, record) => {
  const calls = callsOf(context);
  const granted = calls.find(({ status }) => status === "granted");
  const due = calls.filter((call) => call.status === "proposed" || call.status === "ready" || call === granted);
  const picks = combinations(due.map((call) => verdictsOn(world, context, call)));
  const offers = picks.map((pick) => screened(world, calls, pick));
  if (isOvertaken(record)) offers.push(...tooLateToClear(world, context), UNRESOLVED);
  if (due.length === 0) return offers;

  // A turn goes in circles only if all of it repeats, so one mixture of new and repeated denials stands for the rest.
  for (const pick of context.turn?.reply === undefined ? [] : picks) {
    if (!pick.some(({ verdict }) => verdict.denial)) continue;
    const again = pick.map(({ says, verdict }) =>
      verdict.denial ? { says: `${says} as before`, verdict: { ...verdict, repeat: true } } : { says, verdict },
    );
    const offer = screened(world, calls, again);
    offers.push(offer.onlyAfter?.[0] === "compactions" ? offer : { ...offer, onlyAfter: ["modelCalls", 2] });
  }
  // A rule's approval lasts as long as the run.
  const expiresAtMs = Math.min(
    ...due.map((call) => (isByRule(call) ? Infinity : (call.grant?.expiresAtMs ?? Infinity))),
  );
  if (offers[0] && expiresAtMs > context.nowMs && expiresAtMs < Infinity)
    offers.push({ ...offers[0], says: `${offers[0].says}, after its approval has expired`, atMs: expiresAtMs });
  const blocked = picks.find((pick) => pick.some(({ verdict }) => verdict.denial === "guardrail_blocked"));
  if (blocked) offers.push(unanswered(screened(world, calls, blocked)));
  return [...offers, UNRESOLVED];
};

type Outcome = Fact<"calls.settled">["outcomes"][number];

const OUTCOMES = { succeeded: "succeeds", pending: "is handed on", failed: "fails", unknown: "has no known outcome" };

const statusesOf = ({ deferral }: Call): Outcome["status"][] => [
  deferral ? "pending" : "succeeded",
  "failed",
  "unknown",
];
const isKnown = (status: Outcome["status"]): boolean => status === "succeeded" || status === "failed";

/** The store is asked until it answers. A worker that loses the run meanwhile reports nothing. */
function closings({ id: callId, tool }: Call): Offer[] {
  return (["succeeded", "failed"] as const).map((status) => ({
    says: `the store says that ${tool} ${status === "succeeded" ? "has committed" : "was rolled back"}`,
    fact: { type: "calls.settled", outcomes: [{ callId, status }] },
  }));
}

export const dispatch: Offers = (_, context) => {
  const running = callsOf(context).filter(({ status }) => status === "running");
  if (running[0]?.isClosing) return closings(running[0]);
  // A `run` reports also if its token has come back first.
  const overtaken = callsOf(context).flatMap(({ id, completed, deferral }): Outcome[] =>
    completed && deferral && !deferral.byClient ? [{ callId: id, status: "pending" }] : [],
  );
  const picks = combinations(running.map((call) => statusesOf(call).map((status) => ({ call, status }))));
  const settled = (pick: (typeof picks)[number], repeat: boolean): Offer => ({
    says: pick.map(({ call, status }) => `${call.tool} ${OUTCOMES[status]}`).join(", ") + (repeat ? ", as before" : ""),
    fact: {
      type: "calls.settled",
      outcomes: [
        ...pick.map(({ call, status }) => ({ callId: call.id, status, repeat: repeat && isKnown(status) })),
        ...overtaken,
      ],
    },
    onlyAfter: repeat ? ["modelCalls", 2] : undefined,
  });
  // An unknown outcome repeats nothing.
  const known = picks.filter((pick) => pick.some(({ status }) => isKnown(status)));
  const repeated = context.turn?.reply === undefined ? [] : known;
  return [...picks.map((pick) => settled(pick, false)), ...repeated.map((pick) => settled(pick, true))];
};
