import { readFile } from "node:fs/promises";
import { messageOf, PawlError } from "../../base/errors.ts";
import { type Loan, loanOf } from "../../runtime/api/loan.ts";
import { overridesFor } from "../../workflow/config.ts";
import { withDescendants } from "../../workflow/children.ts";
import { capture } from "./recording/capture.ts";
import { checkRecording, identityIn, type Recording } from "./recording/recording.ts";
import { withNewSalts } from "./recording/resalting.ts";
import type { Source } from "./selection.ts";

/** A turn's request extends the one before only if both went to one account, which is stored as a salted hash. */
async function accountsOf({ configuration }: Loan, recording: Recording): Promise<string[]> {
  const { tenant, workflow, thread } = await identityIn(recording);
  const { resolve, workflows } = configuration;
  const stages = withDescendants(workflows).find(({ id }) => id === workflow)?.definition.stages ?? [];
  const asking = (thread === undefined ? [] : stages).flatMap(({ name: stage, routes }) =>
    routes.map(({ name: route }) => overridesFor(resolve, { tenant, workflow, stage, route, purpose: "answer" })),
  );
  const named = (await Promise.allSettled(asking)).flatMap(
    (each) => (each.status === "fulfilled" && each.value.credential) || [],
  );
  return [`tenant:${tenant ?? ""}`, ...named];
}

/**
 * A run with its descendants and the turns that it saw, as plain JSON to write to a file. It holds the run's text,
 * unredacted. No token of a deferred call can be had from it.
 */
export async function exportRun(harness: Source, runId: string): Promise<Recording> {
  const loan = loanOf(harness);
  const recording = await capture(loan, runId);
  return withNewSalts(recording, await accountsOf(loan, recording));
}

export async function readRecording(path: string | URL): Promise<Recording> {
  let json: unknown;
  try {
    json = JSON.parse((await readFile(path, "utf8")).replace(/^\ufeff/, ""));
  } catch (cause) {
    const problem =
      cause instanceof SyntaxError ? "is not JSON, or has been cut short" : `can't be read: ${messageOf(cause)}`;
    throw new PawlError("invalid_argument", `${String(path)} ${problem}.`, { cause });
  }
  return checkRecording(json, String(path));
}
