import { isDeepStrictEqual } from "node:util";
import type { ControlEvent } from "../../run/control-event.ts";
import type { RunView } from "../../run/result.ts";
import { contrastOf } from "./player/divergence.ts";
import type { Player } from "./player/player.ts";
import { placeOf } from "./player/session.ts";
import type { FailingCheck, ReplayDifference, ReplayPlace } from "./report.ts";

// Two runs are the same if their caller and the world could not tell them apart: by the outcome, the writes and the
// denials. Ids, times, usage and the wording of a reason are left out. So is what a degraded run has `lost`, which
// every new check would add to.

function gistOf(view: RunView): object {
  const { status, receipts, unknownWrites, denials } = view;
  const callOf = ({ tool, args }: { tool: string; args: unknown }): object => ({ tool, args });
  return {
    status,
    reason: "reason" in view ? view.reason.code : undefined,
    value: view.status === "accepted" ? view.value : undefined,
    ...(view.status === "degraded" && { label: view.label, partial: view.partial }),
    ...(view.status === "transferred" && { owner: view.owner }),
    ...(view.status === "waiting" && { on: view.on, pending: view.pending?.map(callOf) }),
    question: "question" in view ? view.question : undefined,
    receipts: receipts.map(callOf),
    unknownWrites: unknownWrites.map(callOf),
    denials: denials.map((denial) => ({ ...callOf(denial), code: denial.code })),
  };
}

/** One run of a replay, with both of its logs. */
export interface Played {
  player: Player;
  events: ControlEvent[];
}

function placeAt({ runId, workflow, stage, from: state, sequence }: ControlEvent): ReplayPlace {
  return { runId, workflow, ...(stage && { stage }), state, sequence };
}

/** A check that blocks a call is in the denial's event, and may be in the screening's too. */
function failuresIn(events: ControlEvent[]): { code: string; event: ControlEvent }[] {
  return events
    .filter(({ kind, transition }) => kind !== "ignored" && !transition?.startsWith("postpone"))
    .flatMap((event) =>
      (event.checks ?? [])
        .filter(({ status }) => status !== "passed")
        .map(({ code, onFail }) => ({ code, onFail, event })),
    )
    .filter(
      ({ event, onFail }) =>
        event.transition !== "screen" && (onFail !== "review" || event.transition !== "consultJudge"),
    );
}

export async function newlyFailingIn({ player, events }: Played): Promise<FailingCheck[]> {
  const left = new Map<string, number>();
  for (const { code } of failuresIn(player.tape.events)) left.set(code, (left.get(code) ?? 0) + 1);
  const found = new Map<string, FailingCheck>();
  for (const { code, event } of failuresIn(events)) {
    left.set(code, (left.get(code) ?? 0) - 1);
    if ((left.get(code) ?? 0) >= 0 || found.has(code)) continue;
    // An event has the messages of the failures that decided it.
    const detail = event.call?.refs.result ?? (event.reason === code ? event.evidence?.detail : undefined);
    const message = detail && (await player.copy.payloads.get<string>(detail));
    found.set(code, { ...placeAt(event), code, ...(message && { message }) });
  }
  return [...found.values()];
}

/** These say how a run was driven, and not what it did. */
const INCIDENTAL = /^(?:postpone|retryCheck|announce|rebuildRequest|noteChild|migrate|renewPrompt)/;

function firstDetour({ player, events }: Played): ReplayDifference | undefined {
  const pathOf = (log: ControlEvent[]): ControlEvent[] =>
    log.filter(
      ({ kind, transition = "" }) => kind === "denial" || (kind === "transition" && !INCIDENTAL.test(transition)),
    );
  const said = (event?: ControlEvent): string =>
    event?.call ? `${event.call.tool} denied (${event.reason})` : event ? `${event.to} (${event.reason})` : "nothing";
  const recorded = pathOf(player.tape.events);
  const at = pathOf(events).findIndex((event, index) => said(event) !== said(recorded[index]));
  const event = pathOf(events)[at];
  if (!event) return undefined;
  const message = `The replay went to ${said(event)}, where the run went to ${said(recorded[at])}.`;
  return { ...placeAt(event), kind: "path", message };
}

/** Undefined if the two results are the same and no check newly fails. `played` has the run before its descendants. */
export function differenceBetween(
  before: RunView,
  after: RunView,
  played: Played[],
  failing: FailingCheck[],
): ReplayDifference | undefined {
  const gists = [gistOf(before), gistOf(after)] as const;
  const isSame = isDeepStrictEqual(...gists);
  const [check] = failing;
  if (isSame && !check) return undefined;
  const contrast = contrastOf(...gists);
  // A parent goes another way because its child did.
  const detour = played.toReversed().map(firstDetour).find(Boolean);
  if (detour) return { ...detour, ...contrast };
  const message = isSame ? `The check "${check?.code}" now fails too.` : "It took the same steps to another result.";
  return { ...placeOf((played[0] as Played).player.copy), kind: "result", message, ...contrast };
}
