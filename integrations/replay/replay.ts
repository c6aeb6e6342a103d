import { PawlError } from "../../base/errors.ts";
import type { RunIdentity } from "../../run/record.ts";
import type { Result } from "../../run/result.ts";
import { canSee, notFound, openFor, type Viewer } from "../../runtime/api/access.ts";
import type { Configuration } from "../../runtime/api/loan.ts";
import { modelCallOf } from "../../runtime/api/model-call.ts";
import { historyOf, payloadsOf } from "../../runtime/api/records.ts";
import { viewOf, viewWithInputOf } from "../../runtime/api/results.ts";
import { WorkingCopy } from "../../runtime/driver/working-copy.ts";
import { treeOf } from "../../runtime/family/tree.ts";
import { withDescendants } from "../../workflow/children.ts";
import type { Workflow } from "../../workflow/definition.ts";
import { differenceBetween, newlyFailingIn } from "./comparison.ts";
import { misuse, type ReplayOptions } from "./options.ts";
import { Divergence } from "./player/divergence.ts";
import type { LiveModel } from "./player/live.ts";
import { Session } from "./player/session.ts";
import { identityIn, type Recording } from "./recording/recording.ts";
import type { ReplayReader, ReplayReport } from "./report.ts";

export interface Setting extends Pick<ReplayOptions, "workflow" | "newest" | "fresh" | "signal"> {
  configuration: Configuration;
  viewer?: Viewer;
  live?: LiveModel;
}

function workflowFor(run: RunIdentity, { workflow, newest, configuration }: Setting): Workflow {
  if (workflow) return workflow as Workflow;
  const versions = withDescendants(configuration.workflows)
    .filter(({ id }) => id === run.workflow)
    .sort((a, b) => b.version - a.version);
  const found = versions.find(({ version }) => newest || version === run.workflowVersion) ?? versions[0];
  if (found) return found;
  throw new PawlError(
    "unknown_workflow",
    `Run ${run.id} can't be replayed, since the harness has no workflow "${run.workflow}". Register it, or give one as \`workflow\`.`,
  );
}

/** It has no coordinator, and so no way to drive a run. */
function readerOf({ scratch }: Session): ReplayReader {
  return {
    get: async (runId) => (await viewWithInputOf(await openFor(scratch, undefined, runId))) as never,
    history: (runId) => historyOf(scratch, undefined, runId),
    payloads: (runId, refs) => payloadsOf(scratch, undefined, runId, refs),
    modelCall: (runId, attemptId) => modelCallOf(scratch, undefined, runId, attemptId),
    tree: async (runId) => treeOf(await openFor(scratch, undefined, runId)),
  };
}

export async function replayRecording(recording: Recording, setting: Setting): Promise<ReplayReport> {
  const { runId } = recording;
  const { viewer, live, fresh, signal } = setting;
  const run = await identityIn(recording);
  if (!canSee(viewer, run)) throw notFound(runId);
  const workflow = workflowFor(run, setting);
  const isChild = (each: Workflow): boolean => each.id === workflow.id && each.id !== run.workflow;
  if (withDescendants(setting.configuration.workflows.filter(({ id }) => id === run.workflow)).some(isChild))
    throw misuse(
      `"${workflow.id}" is a child of "${run.workflow}". Give a "${run.workflow}" that uses it, or replay the child's own run.`,
    );
  const configuration = { ...setting.configuration, workflows: [workflow] };
  const session = new Session(recording, { configuration, live, reusesReplies: !fresh, signal });

  const original = (await WorkingCopy.open(session.originals, runId)) as WorkingCopy;
  const before = await viewOf(original);
  const player = await session.start(original, workflow.definition);
  await player.play().catch((error: unknown) => error instanceof Divergence || Promise.reject(error));
  const after = await viewOf(player.copy);

  const played = [];
  for (const each of session.players) played.push({ player: each, events: await each.copy.storedEvents() });
  const newlyFailing = (await Promise.all(played.map(newlyFailingIn))).flat();
  const difference = session.divergence ?? differenceBetween(before, after, played, newlyFailing);
  const ending = session.divergence ? "diverged" : "changed";
  const report = {
    runId,
    workflow: run.workflow,
    verdict: difference ? ending : "same",
    before: before as Result,
    after,
    ...(difference && { difference }),
    newlyFailing,
    modelCalls: session.modelCalls,
    live: session.liveSpend,
  };
  return Object.defineProperty(report, "replayed", { value: readerOf(session) }) as ReplayReport;
}
