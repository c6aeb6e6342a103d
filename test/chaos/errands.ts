import type { Harness } from "pawl";
import { type ChatTurn, ownerOf, sendTurn } from "./chat-shop.ts";

/** What a worker is asked to do as an application's server would, so that it may die in the midst of it. */
export type Errand = ChatTurn | { project: number; tenant: string } | { token: string };

/** Gives the id of the run that it started, or the answer to the completion. Each is safe to repeat. */
export async function runErrand(harness: Harness, errand: Errand): Promise<string> {
  if ("chat" in errand) return sendTurn(harness, errand);
  if ("token" in errand) return harness.complete(errand.token, { output: "Delivered" });
  const { project, tenant } = errand;
  const options = { ...ownerOf(tenant), key: `project-${project}` };
  return (await harness.start("project", { project, part: 0 }, options)).runId;
}
