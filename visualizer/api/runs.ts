import { Hono } from "hono";
import { z } from "zod";
import { messageOf } from "../../base/errors.ts";
import { json } from "../../integrations/http/json.ts";
import type { ControlEvent } from "../../run/control-event.ts";
import type { RunView } from "../../run/result.ts";
import { isTerminal } from "../../run/states.ts";
import { isChildId } from "../../run/thread/ids.ts";
import { checked } from "../../runtime/api/access.ts";
import type { RunSummary } from "../../runtime/api/records.ts";
import type { Standing } from "../../runtime/api/standing.ts";
import type { RunTree } from "../../runtime/family/tree.ts";
import type { Harness } from "../../runtime/harness.ts";
import { treeAround } from "../root.ts";
import { unlessUnreadable } from "../unreadable.ts";
import { conversationOf, type Item } from "./conversation.ts";
import { countIn, queryOf } from "./queries.ts";
import { sentCallOf } from "./sent.ts";
import { FORMS, type Source, storedRun, Texts } from "./texts.ts";

export type RunRow = RunSummary & { isChild: boolean; isStalled: boolean };

/** A run's events and its conversation, less those of the first `skip` events. */
export interface Story {
  events: ControlEvent[];
  items: Item[];
}

export interface RunReport extends Story {
  view?: RunView;
  standing?: Standing;
  /** From the root, if the run has a parent or children. */
  tree?: RunTree;
  /** Why there is no view. The events outlive erased payloads and a damaged record. */
  unreadable?: string;
}

export async function runRowOf(harness: Harness, run: RunSummary): Promise<RunRow> {
  const standing = isTerminal(run.status) ? undefined : await harness.standing(run.runId).catch(unlessUnreadable);
  return { ...run, isChild: isChildId(run.runId), isStalled: standing?.stall !== undefined };
}

/** The redacted copies are for a log. The conversation has the text, abridged. */
function withoutCopies({ call, ...event }: ControlEvent): ControlEvent {
  return { ...event, call: call && { ...call, args: undefined, output: undefined, redacted: undefined } };
}

/** The page asks often while a run is at work, so what grows with each turn is then left to the conversation. */
export function trimmed(view: RunView): RunView & { input: undefined } {
  return {
    ...view,
    input: undefined,
    messages: [],
    ...(view.status === "running" && { receipts: [], denials: [] }),
    // A call's token would outlive the studio's own.
    ...(view.status === "waiting" && { pending: view.pending?.map((call) => ({ ...call, token: undefined })) }),
  };
}

export async function storyOf(source: Source, skip = 0): Promise<Story> {
  const events = await source.runs.history(source.runId);
  return {
    events: events.slice(skip).map(withoutCopies),
    items: await conversationOf(new Texts(source), events, skip),
  };
}

async function reportOf(harness: Harness, runId: string, skip: number): Promise<RunReport> {
  // In this order, the events reach at least as far as the view.
  const outcome: Pick<RunReport, "view" | "unreadable"> = await harness.get(runId).then(
    (view) => ({ view: trimmed(view) }),
    (error: unknown) => ({ unreadable: messageOf(error) }),
  );
  const standing = await harness.standing(runId).catch(unlessUnreadable);
  const tree = await treeAround(harness, runId, outcome.view);
  return { ...outcome, standing, tree, ...(await storyOf(storedRun(harness, runId), skip)) };
}

/** What a conversation leaves for the page to ask for. */
export function textsApi(harness: Harness, sourceOf: (id: string) => Source): Hono {
  return new Hono()
    .get("/:id/passages/:ref/:form/:at", async ({ req }) => {
      const { id, ref, form, at } = req.param();
      return json(await new Texts(sourceOf(id)).whole(ref, checked(z.enum(FORMS), form, "The form"), countIn(at)));
    })
    .get("/:id/calls/:call", async ({ req }) =>
      json(await sentCallOf(harness, sourceOf(req.param("id")), req.param("call"))),
    )
    .get("/:id/calls/:call/raw", async ({ req }) => {
      const { runs, runId } = sourceOf(req.param("id"));
      return json(await runs.modelCall(runId, req.param("call")));
    });
}

export function runsApi(harness: Harness): Hono {
  return new Hono()
    .get("/", async ({ req }) => {
      const runs = await harness.runs.list(queryOf(req.query()));
      return json(await Promise.all(runs.map((run) => runRowOf(harness, run))));
    })
    .get("/:id", async ({ req }) => json(await reportOf(harness, req.param("id"), countIn(req.query("skip")))))
    .get("/:id/payloads", async ({ req }) => json(await harness.payloads(req.param("id"), req.queries("ref") ?? [])))
    .route(
      "/",
      textsApi(harness, (id) => storedRun(harness, id)),
    );
}
