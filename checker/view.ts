import { messageOf } from "../base/errors.ts";
import { COMPUTED } from "../run/approval.ts";
import type { CheckResult } from "../run/checks.ts";
import { RECALL_TOOL } from "../run/conversation/cuts.ts";
import type { EventType } from "../run/events.ts";
import type { Call, Risk } from "../run/record.ts";
import type { State } from "../run/states.ts";
import { roleToCover } from "./gates.ts";
import { failuresOf } from "./invariants/candidate.ts";
import type { Mark } from "./invariants/invariant.ts";
import { approved, callIn, took } from "./invariants/invariant.ts";
import { type CountedLine, countedIn } from "./lines.ts";
import { combinations } from "./offers/offer.ts";
import { approvalBehind, type CallApproval } from "./offers/signatures.ts";
import { edgeIdsOf, type Transition } from "./transition.ts";
import { stageAt, toolNamed } from "./world.ts";

export interface StartedCall {
  tool: string;
  risk: Risk;
  approved: boolean;
  /** Left out for a call that needed none. */
  approval?: CallApproval;
  /** Whether it holds its `once` name. It doesn't if that function failed and a person approved even so. */
  once: boolean;
  /** Whether it holds a share of a cap, as only a call that a rule approved can. */
  capped: boolean;
  repeated: boolean;
}

/** What one event did to a run. It has no totals: those are in `worstCase`. */
export interface TransitionView {
  /** The id of the workflow that was checked, or of a descendant of it. */
  workflow: string;
  from: State;
  to: State;
  event: EventType;
  /** The ids of the edges taken, in order. One event can take several. */
  edges: string[];
  /** The reason code of the last edge. */
  reason: string;
  stage: string;
  /** The route that this transition takes, if it takes one. */
  route?: string;
  /** The codes of the checks that the candidate did not pass. */
  failedChecks: CheckResult["code"][];
  /** Set when this transition completes an approval: by a person, or by the approver's standing policy. */
  approvedBy?: "person" | "policy";
  /** The calls of the workflow's tools that start. Pawl's own `pawl_recall` is not among them. */
  calls: StartedCall[];
  /** Whether a write has succeeded earlier in the run. */
  wrote: boolean;
  spends: Partial<Record<CountedLine, number>>;
}

/** Holds only by returning `true`. A string says what is wrong. */
export type UserInvariant = (transition: TransitionView) => boolean | string;

function startedCallOf({ world, before }: Transition, call: Call): StartedCall {
  const { id, tool, risk = "external", grant, needs = [], reservation } = call;
  const approval = grant && approvalBehind(grant);
  // A plan covers a call that needs a role only if its own role has come out as that one.
  const [gate = {}] = toolNamed(world, before.context, tool)?.gates ?? [];
  if (approval?.role === COMPUTED) approval.role = roleToCover(gate) ?? COMPUTED;
  const held = reservation?.isHeld ? needs.map(({ kind }) => kind) : [];
  const repeated = callIn(before, id)?.status === "running";
  return {
    tool,
    risk,
    approved: grant !== undefined,
    approval,
    once: held.includes("once"),
    capped: held.includes("cap"),
    repeated,
  };
}

function transitionViewOf(transition: Transition): TransitionView {
  const { world, event, before, after, moves, started, spends, memory } = transition;
  const isPersonal = event.type === "approval.decided" && event.reviewer !== undefined;
  return {
    workflow: world.definition.id,
    from: before.state,
    to: after.state,
    event: event.type,
    edges: edgeIdsOf(transition),
    reason: moves.at(-1)?.reason ?? "",
    stage: stageAt(world, before.context).name,
    route: took(transition, "admitted", "routed") ? after.context.route?.name : undefined,
    failedChecks: failuresOf(transition).map(({ code }) => code),
    approvedBy: approved(transition) && (isPersonal ? "person" : "policy"),
    calls: started.filter(({ tool }) => tool !== RECALL_TOOL).map((call) => startedCallOf(transition, call)),
    wrote: memory.wrote === true,
    spends: countedIn(spends),
  };
}

/** One tool stood for its class, so the invariant is asked about every other that could have been in its place. */
function renamings({ world, before }: Transition, view: TransitionView, onApprovalRead: () => void): TransitionView[] {
  const choices = view.calls.map(({ approval, ...call }) =>
    (toolNamed(world, before.context, call.tool)?.names ?? [call.tool])
      .filter((tool) => tool !== RECALL_TOOL)
      .map((tool) => ({
        ...call,
        tool,
        get approval() {
          if (approval) onApprovalRead();
          return approval;
        },
      })),
  );
  return combinations(choices).map((calls) => ({ ...view, calls }));
}

function objectionOf(invariant: UserInvariant, view: TransitionView): string | undefined {
  try {
    const verdict = invariant(view);
    if (verdict === true) return undefined;
    const calls = view.calls.map(({ tool }) => tool).join(" and ");
    return typeof verdict === "string" && verdict ? verdict : `It does not hold${calls && ` when ${calls} runs`}.`;
  } catch (error) {
    return `It threw: ${messageOf(error)}`;
  }
}

export function userBreaches(
  invariants: Record<string, UserInvariant>,
  onApprovalRead: () => void,
): (transition: Transition) => Mark[] {
  const named = Object.entries(invariants);
  const known = new Map<string, Mark[]>();
  return (transition) => {
    if (named.length === 0 || transition.offer.void || transition.offer.isAside || !transition.applied) return [];
    const view = transitionViewOf(transition);
    const key = JSON.stringify(view);
    let marks = known.get(key);
    if (!marks) {
      const views = renamings(transition, view, onApprovalRead);
      marks = named.flatMap(([name, invariant]) => {
        const message = views.map((renamed) => objectionOf(invariant, renamed)).find(Boolean);
        return message ? { name, message } : [];
      });
      known.set(key, marks);
    }
    return marks;
  };
}
