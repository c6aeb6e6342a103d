import type { CallOutcome, ProposedCall, Screening } from "../../contract/events.ts";
import type { Call, Gate, RunContext, Terms } from "../../contract/record.ts";
import { callsOf } from "../../contract/turn.ts";
import { type ToolClass, toolNamed, toolsAt, type World } from "../world.ts";
import { combinations, type Offer, type Offers } from "./offer.ts";

// What can be reported of tool calls. Which tool a call is for makes no difference until it is screened, so it is
// chosen there.

const UNCHOSEN = "(a tool)";
const NO_SUCH_TOOL = "(no such tool)";
const ARGS = "arguments";
export const PLAN_SIGNATURE = "plan's reviewer";
const POLICY = "tool's rules";
const TIMEOUT_MS = 1;

const upTo = (most: number): number[] => Array.from({ length: most }, (_, index) => index + 1);
const callTo = (tool: string, args?: string): ProposedCall => ({ toolCallId: "call", tool, input: "input", args });

function proposal(who: string, count: number, loaded?: RunContext["package"]): Offer {
  return {
    says: `${who} ${count} tool call${count === 1 ? "" : "s"}`,
    fact: { type: "calls.proposed", calls: upTo(count).map(() => callTo(UNCHOSEN)), package: loaded },
  };
}

export function proposedCalls({ callsPerReply }: World): Offer[] {
  return upTo(callsPerReply).map((count) => proposal("the reply holds", count));
}

/** The lists of calls that a reviewer can be shown with a plan. Here a plan's ref is the list itself. */
export function plansFor(
  { tools, callsPerReply }: World,
  { outputs }: RunContext,
  gate: Gate,
): (Pick<Terms, "calls" | "plan"> & { shown: string })[] {
  const isCovered = ({ gate: { role, by } }: ToolClass): boolean =>
    (role === undefined && by === undefined) || (role === gate.role && by === gate.by);
  const choices = [...(tools[outputs.length + 1] ?? []), undefined];
  const lists = [...upTo(callsPerReply), 0].flatMap((count) => combinations(upTo(count).map(() => choices)));
  return lists.map((list) => {
    const names = list.map((tool) => tool?.name ?? NO_SUCH_TOOL);
    const calls = list.flatMap((tool) =>
      tool && isCovered(tool) ? { tool: tool.name, args: ARGS, policy: POLICY } : [],
    );
    return { calls, plan: JSON.stringify(names), shown: names.join(", ") || "nothing" };
  });
}

/** Whether a call runs on its plan's approval, and so needed none of its own. */
export const isPlanned = ({ grant }: Call): boolean => grant?.reviewer === PLAN_SIGNATURE;

export function listedCalls(world: World, { plan }: RunContext, loaded: RunContext["package"]): Offer[] {
  if (!plan) return [...upTo(world.callsPerReply), 0].map((count) => proposal("the stage lists", count, loaded));
  const calls = (JSON.parse(plan.calls) as string[]).map((tool) => callTo(tool, ARGS));
  return [{ says: "the stage lists the reviewed calls", fact: { type: "calls.proposed", calls, package: loaded } }];
}

interface Verdict {
  says: string;
  verdict: Screening;
}

function cleared(call: Call, tool: ToolClass, duplicateOf?: string): Screening & { denial?: undefined } {
  const { name, risk, gated, idempotent, gate, expiresInMs } = tool;
  const args = call.args ?? (call.revised ? "revised arguments" : ARGS);
  const calls = [{ tool: name, args, policy: POLICY }];
  const terms =
    gated && !call.grant ? { subject: args, policy: POLICY, calls, gate, expiresInMs, duplicateOf } : undefined;
  return { callId: call.id, tool: name, risk, gated, args, policy: POLICY, idempotent, timeoutMs: TIMEOUT_MS, terms };
}

function verdictsOn(world: World, context: RunContext, call: Call): Verdict[] {
  const named = toolNamed(world, context, call.tool);
  const tools = call.tool === UNCHOSEN ? toolsAt(world, context) : named ? [named] : [];
  const known = { callId: call.id, repeat: false };
  const verdicts: Verdict[] = tools.map((tool) => ({ says: `${tool.name} is cleared`, verdict: cleared(call, tool) }));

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

function screened(picks: Verdict[]): Offer {
  return {
    says: picks.map(({ says }) => says).join(", ") || "nothing is left to screen",
    fact: { type: "calls.screened", verdicts: picks.map(({ verdict }) => verdict) },
  };
}

export const screening: Offers = (world, context) => {
  const calls = callsOf(context);
  const granted = calls.find(({ status }) => status === "granted");
  const due = calls.filter((call) => call.status === "proposed" || call.status === "ready" || call === granted);
  const picks = combinations(due.map((call) => verdictsOn(world, context, call)));
  const offers = picks.map(screened);
  const [first] = due;
  if (!first) return offers;

  // A turn goes in circles only if all of it repeats, so one mixture of new and repeated denials stands for the rest.
  for (const pick of context.turn?.reply === undefined ? [] : picks) {
    if (!pick.some(({ verdict }) => verdict.denial)) continue;
    const again = pick.map(({ says, verdict }) =>
      verdict.denial ? { says: `${says} as before`, verdict: { ...verdict, repeat: true } } : { says, verdict },
    );
    offers.push({ ...screened(again), onlyAfter: ["modelCalls", 2] });
  }
  for (const tool of calls.length === 1 && first.tool === UNCHOSEN ? toolsAt(world, context) : []) {
    if (tool.risk === "read") continue;
    const verdict = cleared(first, tool, "an earlier call");
    offers.push({ ...screened([{ says: `${tool.name} repeats a write`, verdict }]), onlyAfter: ["toolCalls", 1] });
  }
  const expiresAtMs = Math.min(...due.map(({ grant }) => grant?.expiresAtMs ?? Infinity));
  if (offers[0] && expiresAtMs > context.nowMs && expiresAtMs < Infinity)
    offers.push({ ...offers[0], says: `${offers[0].says}, after its approval has expired`, atMs: expiresAtMs });
  offers.push({
    says: "the tools can't be resolved",
    fact: { type: "preparation.failed", code: "config_unavailable" },
  });
  return offers;
};

const OUTCOMES = { succeeded: "succeeds", failed: "fails", unknown: "has no known outcome" };

export const dispatch: Offers = (_, context) => {
  const running = callsOf(context).filter(({ status }) => status === "running");
  const statuses = Object.keys(OUTCOMES) as CallOutcome["status"][];
  const picks = combinations(running.map((call) => statuses.map((status) => ({ call, status }))));
  const settled = (pick: (typeof picks)[number], repeat: boolean): Offer => ({
    says: pick.map(({ call, status }) => `${call.tool} ${OUTCOMES[status]}`).join(", ") + (repeat ? ", as before" : ""),
    fact: { type: "calls.settled", outcomes: pick.map(({ call, status }) => ({ callId: call.id, status, repeat })) },
    onlyAfter: repeat ? ["modelCalls", 2] : undefined,
  });
  const repeated = context.turn?.reply === undefined ? [] : picks.slice(0, 1);
  return [...picks.map((pick) => settled(pick, false)), ...repeated.map((pick) => settled(pick, true))];
};
