import { Hono } from "hono";
import { PawlError } from "../../base/errors.ts";
import { json } from "../../integrations/http/json.ts";
import type { Usage } from "../../run/result.ts";
import type { RunStatus } from "../../run/states.ts";
import type { ThreadMessage, ThreadOwner, TurnSummary } from "../../runtime/api/threads.ts";
import type { Harness } from "../../runtime/harness.ts";
import { unlessUnreadable } from "../unreadable.ts";
import { abridged, type Passage, passageOf } from "./passages.ts";
import { queryOf } from "./queries.ts";

const MESSAGES_A_PAGE = 100;

export interface Turn extends Pick<TurnSummary, "runId" | "workflow"> {
  /** From 1. */
  number: number;
  /** Left out where the run can't be read. */
  status?: RunStatus;
  usage?: Usage;
  passages: Passage[];
}

export interface ThreadPage {
  /** Oldest first. The first may have begun on the page before. */
  turns: Turn[];
  total: number;
  /** The `after` of the page with the earlier messages, if there are any. */
  earlier?: string;
}

/** A thread's id is any text, so it comes in the query and not in the path. */
type Place = ThreadOwner & { id?: string; after?: string };

const newestMessages = (harness: Harness, { id = "", ...query }: Place, limit: number): Promise<ThreadMessage[]> =>
  harness.threads.messages(id, { ...query, order: "newest", limit });

async function turnOf(harness: Harness, { runId, workflow }: TurnSummary): Promise<Omit<Turn, "number" | "passages">> {
  const view = await harness.get(runId).catch(() => undefined);
  const status = view?.status ?? (await harness.tree(runId).catch(unlessUnreadable))?.status;
  return { runId, workflow, status, usage: view?.usage };
}

async function pageOf(harness: Harness, place: Place): Promise<ThreadPage> {
  const { id = "", after, ...owner } = place;
  const found = await newestMessages(harness, place, MESSAGES_A_PAGE + 1);
  const messages = found.slice(0, MESSAGES_A_PAGE).reverse();
  const all = await harness.threads.turns(id, owner);
  const earlier = found.length > MESSAGES_A_PAGE ? messages[0]?.cursor : undefined;

  // A turn whose text is erased has no messages, and is shown all the same.
  const indexOf = (message?: ThreadMessage): number => all.findIndex(({ runId }) => runId === message?.runId);
  const from = earlier ? Math.min(indexOf(messages[0]), indexOf(found.at(-1)) + 1) : 0;
  const to = after ? indexOf(messages.at(-1)) + 1 : all.length;
  const passageIn = (message: ThreadMessage): Passage =>
    abridged(
      passageOf(message),
      `threads/message?${new URLSearchParams({ ...place, cursor: message.cursor }).toString()}`,
    );
  const turns = all.slice(from, to).map(async (turn, at) => ({
    ...(await turnOf(harness, turn)),
    number: from + at + 1,
    passages: messages.filter(({ runId }) => runId === turn.runId).map(passageIn),
  }));
  return { turns: await Promise.all(turns), total: all.length, earlier };
}

export function threadsApi(harness: Harness): Hono {
  return new Hono()
    .get("/", async ({ req }) => json(await harness.threads.list(queryOf(req.query()))))
    .get("/turns", async ({ req }) => json(await pageOf(harness, req.query())))
    .get("/message", async ({ req }) => {
      const { cursor, ...place } = req.query();
      const message = (await newestMessages(harness, place, 2 * MESSAGES_A_PAGE)).find(
        (each) => each.cursor === cursor,
      );
      if (!message) throw new PawlError("payload_erased", "This message is no longer on this page of the thread.");
      return json(passageOf(message));
    });
}
