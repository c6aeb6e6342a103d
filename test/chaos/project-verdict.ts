import type { ControlEvent, RunView } from "pawl";
import type { Effect, ProjectEffect } from "./effects.ts";
import { PARTS, PROJECT_BUDGET } from "./project-shop.ts";

export interface ProjectRecord {
  number: number;
  /** The root, and then its descendants. */
  runs: { run: RunView; history: ControlEvent[] }[];
}

export interface Witnesses {
  effects: Effect[];
  /** The runs for which the manager approved a call, knowing it to be a repeat. */
  knownRepeats: Set<string>;
  /** By token: what its completions were answered. */
  answers: Map<string, string[]>;
}

/** These are cancelled as a fault strikes. */
export const isCalledOff = (project: number): boolean => project % 5 === 3;

const endOf = (history: ControlEvent[] = []): string | undefined => history.find(({ outcome }) => outcome)?.at;

function* treeFaults({ number, runs }: ProjectRecord, effects: ProjectEffect[]): Generator<string> {
  for (const { run, history } of runs) {
    const isExpected = run.status === "accepted" || (run.status === "cancelled" && isCalledOff(number));
    if (!isExpected)
      yield `has a ${run.workflow} that is ${run.status}${"reason" in run ? ` (${run.reason.code})` : ""}`;
    const parent = runs.find((other) => other.run.runId === run.ancestors?.at(-1)?.runId);
    if (parent && (endOf(history) ?? "never") > (endOf(parent.history) ?? "never"))
      yield `has a ${run.workflow} that outlived its parent`;
  }
  const thoughts = effects.filter((effect) => effect.kind === "thought");
  for (const job of new Set(thoughts.map((thought) => thought.job)))
    if (new Set(thoughts.flatMap((thought) => (thought.job === job ? thought.runId : []))).size > 1)
      yield `started its ${job} twice`;
  if (effects.some(({ runId }) => !runs.some(({ run }) => run.runId === runId))) yield "had a run outside its tree";
  if (!isCalledOff(number) && runs.length !== 1 + 2 * PARTS.length) yield `has ${runs.length} runs`;
  const counted = runs[0]!.run.usage.modelCalls;
  if (thoughts.length > Math.min(counted, PROJECT_BUDGET.modelCalls))
    yield `made ${thoughts.length} model calls and counted ${counted}`;
}

function* writeFaults({ number, runs }: ProjectRecord, effects: ProjectEffect[], seen: Witnesses): Generator<string> {
  const { receipts, unknownWrites } = runs[0]!.run;
  const writes = effects.flatMap((effect) => (effect.kind === "thought" ? [] : effect));
  const names = writes.map(({ runId, callId }) => `${runId}:${callId}`);
  if (new Set(names).size < names.length) yield "ran one call twice";
  // Cancelling does not wait for a carrier.
  const listed = [...receipts, ...(isCalledOff(number) ? unknownWrites : [])].map(({ callId }) => callId);
  if (names.some((name) => !listed.includes(name))) yield "has a write that its root does not list";
  if (receipts.some(({ callId }) => !names.includes(callId))) yield "has a receipt for a write that did not happen";
  const unseen = writes.filter(({ kind, runId }) => kind === "invoice" && !seen.knownRepeats.has(runId));
  if (unseen.length > 1) yield "repeated an invoice, and nobody saw that";

  for (const shipment of writes.filter((write) => write.kind === "shipment")) {
    const answers = seen.answers.get(shipment.token) ?? [];
    const { history = [] } = runs.find(({ run }) => run.runId === shipment.runId) ?? {};
    const taken = history.filter(
      ({ kind, call }) => kind === "call" && call?.id === shipment.callId && call.status === "succeeded",
    );
    if (answers.filter((answer) => answer === "recorded").length > 1 || taken.length > 1)
      yield "had a token that worked twice";
    if (answers.includes("recorded") && taken.length === 0) yield "lost a completion that was recorded";
    if (answers.some((answer) => answer === "invalid" || answer === "not_found")) yield "refused a sound completion";
    if (JSON.stringify(runs).includes(shipment.token)) yield "shows a token";
  }
}

/** Holds each tree against the log of effects. No sentence means that all is well. */
export function judgeProjects(projects: ProjectRecord[], seen: Witnesses): string[] {
  const log = seen.effects.filter((effect) => "project" in effect);
  return projects.flatMap((project) => {
    const effects = log.filter((effect) => effect.project === project.number);
    const faults = [...treeFaults(project, effects), ...writeFaults(project, effects, seen)];
    return faults.map((fault) => `Project ${project.number} (${project.runs[0]!.run.runId}) ${fault}.`);
  });
}
