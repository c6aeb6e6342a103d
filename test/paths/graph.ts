import { fromTransition } from "xstate";
import { getShortestPaths } from "xstate/graph";
import { newRecord, step } from "../../machines/step.ts";
import type { RunEvent } from "../../run/events.ts";
import type { RunRecord } from "../../run/record.ts";
import { isTerminal } from "../../run/states.ts";
import { ACTOR_CUES } from "./actor-cues.ts";
import type { Cue, Edge, Path, Waypoint } from "./cue.ts";
import { outsideCues } from "./outside-cues.ts";
import { stoppingCue } from "./pending-cues.ts";
import { SETTINGS, type Setting } from "./settings.ts";
import { workflowFor } from "./workflow.ts";

export const START_MS = Date.UTC(2030, 0, 1);

export function eventsOf(
  { effect, context }: RunRecord,
  { facts, act, isFromChild, atMs = context.nowMs }: Cue,
): RunEvent[] {
  return facts.map((fact) => ({ ...fact, atMs, effectId: act || isFromChild ? undefined : effect?.id }));
}

function advance(place: Waypoint, cue: Cue): Waypoint {
  let { record, straggler } = place;
  const edges: Edge[] = [];
  if (cue.type === "the worker stalls")
    straggler = record.context.turn?.calls.find(({ status }) => status === "running")?.id;
  else if (cue.act?.kind === "receipt" || cue.act?.kind === "crash") straggler = undefined;
  for (const event of eventsOf(record, cue)) {
    const stepped = step(record, event, record.context.version + 1);
    record = stepped.record;
    for (const { transition, from, to, reason } of stepped.events)
      if (transition) edges.push({ transition, from, to, reason });
  }
  return { record, cue, edges, straggler };
}

function cuesAt(place: Waypoint, setting: Setting): Cue[] {
  const { state, effect } = place.record;
  if (isTerminal(state)) return [];
  const stopping = stoppingCue(place);
  if (stopping) return [stopping];
  const cues = [...(effect ? ACTOR_CUES[effect.actor](place, setting) : []), ...outsideCues(place, setting)];
  return cues.filter((cue) => cue !== false && cue !== undefined);
}

const nameOf = ({ transition, from, reason }: Edge): string => `${transition} from ${from} for ${reason}`;

/** Leaves out counters, times and the past. Places that differ only in those count as one, and the first found stands for all. */
function serialize({ record: { state, context }, cue, edges, straggler }: Waypoint, { bulk }: Setting): string {
  const { route, consulting, opinions, reply, fallback, turn, requests, ending, outputs, attemptType } = context;
  if (isTerminal(state)) return edges.map(nameOf).join();
  const calls = turn?.calls.map(({ tool, status, input, referral, child, reconciled, isClosing }) => [
    tool,
    status,
    input === turn.previous,
    referral,
    child?.isWaiting,
    reconciled,
    isClosing,
  ]);
  const asked = requests?.map(({ kind, announced, votes }) => [kind, announced, votes]);
  const task = [route?.name, outputs.length, attemptType, consulting, opinions, reply?.replace(/#.*/, ""), fallback];
  return JSON.stringify([
    state,
    edges.map(nameOf),
    cue?.type,
    task,
    calls,
    asked,
    ending,
    context.warned,
    straggler !== undefined,
    [context.steers, context.steersSent],
    bulk && [Math.min(context.callCount ?? 0, 3), context.compaction?.ceiling, context.spent.compactions],
  ]);
}

/** `xstate/graph` walks `controlLoop` through the production `step`, which adds the time and the open effect. */
function shortestPaths(setting: Setting): { start: Waypoint; ways: Cue[][]; ends: Waypoint[] } {
  const { id, policy, budget } = workflowFor(setting, 1, undefined as never).definition;
  const run = { id: "run", workflow: id, workflowVersion: 1, actor: "requester", salt: "salt", createdAtMs: START_MS };
  const start: Waypoint = { record: newRecord(run, policy, budget), edges: [] };
  const paths = getShortestPaths(fromTransition(advance, start), {
    events: ({ context }) => cuesAt(context, setting),
    serializeState: ({ context }) => serialize(context, setting),
    serializeEvent: ({ type }) => type,
  });
  return {
    start,
    ways: paths.map(({ steps }) => steps.slice(1).map(({ event }) => event)),
    ends: paths.map(({ state }) => state.context),
  };
}

/** For each setting, ways to the end that between them take each edge, from each state, for each reason that was found. */
export function coveringPaths(): [Setting, Path[]][] {
  const taken = new Set<string>();
  const isNews = ({ edges }: Waypoint): boolean => edges.some((edge) => !taken.has(nameOf(edge)));
  return SETTINGS.map((setting) => {
    const { start, ways, ends } = shortestPaths(setting);
    const paths: Path[] = [];
    for (const [at, way] of ways.entries()) {
      if (!isNews(ends[at]!)) continue;
      const path = [start];
      for (let cue = way[0]; cue; cue = way[path.length - 1] ?? cuesAt(path.at(-1)!, setting)[0])
        path.push(advance(path.at(-1)!, cue));
      for (const { edges } of path) for (const edge of edges) taken.add(nameOf(edge));
      paths.push(path);
    }
    return [setting, paths];
  });
}
