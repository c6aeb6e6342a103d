import { z } from "zod";
import { PawlError } from "../../base/errors.ts";
import { stringify } from "../../base/json.ts";
import { lazy } from "../../base/lazy.ts";
import type { Message } from "../../base/model.ts";
import { steerMessages } from "../../execution/conversation/extend.ts";
import { promptMessages } from "../../execution/conversation/transcript.ts";
import { answerText, wordsAfterInput } from "../../execution/thread/telling.ts";
import { readHead } from "../../execution/thread/thread.ts";
import type { Caller } from "../../run/scope.ts";
import { THREAD_PREFIX, threadKeyIn, threadKeyOf } from "../../run/thread/ids.ts";
import type { ThreadTurn } from "../../run/thread/log.ts";
import { messagesInInput, splitPreamble } from "../../run/thread/words.ts";
import { WorkingCopy } from "../driver/working-copy.ts";
import type { Environment } from "../environment.ts";
import { canSee, checked, filterFor, nameSchema, openFor, pageSchema, type Viewer } from "./access.ts";
import { viewOf } from "./results.ts";
import { scan } from "./scanning.ts";

/** Whose thread it is. In a caller's view that is the caller, and only an admin can name another `actor`. */
export type ThreadOwner = Omit<Caller, "roles">;

export interface ThreadQuery extends ThreadOwner {
  /** Default 100, at most 1,000. A shorter page is the last. */
  limit?: number;
  /** The `cursor` of the last thread already seen. */
  after?: string;
}

export interface ThreadSummary extends ThreadOwner {
  id: string;
  createdAt: string;
  updatedAt: string;
  cursor: string;
}

export interface MessageQuery extends ThreadOwner {
  /** Default: all of them. */
  limit?: number;
  /** The `cursor` of the last message already seen. */
  after?: string;
  /** Which come first. Default "oldest". */
  order?: "oldest" | "newest";
}

export type ThreadMessage = Message & { runId: string; cursor: string };

export interface TurnSummary {
  runId: string;
  workflow: string;
  /** As they were given with the run. */
  messageIds: string[];
}

/** A write of a turn that was regenerated or edited away. "unknown": it is running, or may have happened. */
export interface DroppedWrite {
  runId: string;
  workflow: string;
  callId: string;
  tool: string;
  status: "done" | "unknown";
  /** The run that was asked about is a fork of that turn, so the write is part of its own work. */
  isInherited?: boolean;
}

// `roles` is let through, so that one object can name the caller of a run and the owner of its thread.
const ownerSchema = lazy(() =>
  z.strictObject({ tenant: nameSchema().optional(), actor: nameSchema().optional(), roles: z.unknown().optional() }),
);
const listSchema = lazy(() => ownerSchema().extend(pageSchema().shape));
const messagesSchema = lazy(() =>
  ownerSchema().extend({
    limit: z.int().min(1).optional(),
    after: z
      .string()
      .regex(/^\d{1,9}-\d{1,9}$/, "Give the `cursor` of a message.")
      .optional(),
    order: z.enum(["oldest", "newest"]).default("oldest"),
  }),
);

/** Undefined for a thread that is not the viewer's to see. */
export function keyFor(viewer: Viewer, id: string, given: ThreadOwner = {}): string | undefined {
  checked(nameSchema(), id, "The thread's id");
  const { tenant = viewer?.tenant, actor = viewer?.actor } = checked(ownerSchema(), given, "The thread's owner");
  return canSee(viewer, { tenant, actor }) ? threadKeyOf(id, { tenant, actor }) : undefined;
}

export async function listThreads(env: Environment, viewer: Viewer, query: ThreadQuery = {}): Promise<ThreadSummary[]> {
  const { limit, after, tenant, actor } = checked(listSchema(), query, "The query");
  const filter = filterFor(viewer, { tenant, actor });
  const listed: ThreadSummary[] = [];
  for await (const row of scan((page) => env.threads.port.list(filter, page), { limit, after })) {
    // The logs of trees that are in no thread come last.
    if (!row.key.startsWith(THREAD_PREFIX)) break;
    const head = readHead(row.key, row.head);
    if (head.expired) continue;
    const [createdAt, updatedAt] = [new Date(head.createdAtMs).toISOString(), new Date(head.updatedAtMs).toISOString()];
    listed.push({ id: head.id, tenant: head.tenant, actor: head.actor, createdAt, updatedAt, cursor: row.cursor });
    if (listed.length === limit) break;
  }
  return listed;
}

async function branchOf(env: Environment, key: string | undefined): Promise<ThreadTurn[]> {
  return key === undefined ? [] : (await env.threads.read(key)).log.branch();
}

export async function turnsOf(
  env: Environment,
  viewer: Viewer,
  id: string,
  owner?: ThreadOwner,
): Promise<TurnSummary[]> {
  const turns = await branchOf(env, keyFor(viewer, id, owner));
  return turns.map(({ runId, workflow, messageIds = [] }) => ({ runId, workflow, messageIds: [...messageIds] }));
}

export async function droppedWritesOf(env: Environment, viewer: Viewer, id: string): Promise<DroppedWrite[]> {
  await openFor(env, viewer, id);
  const key = threadKeyIn(id);
  const log = key === undefined ? undefined : (await env.threads.read(key)).log;
  const turn = log?.turnOf(id);
  if (!log || !turn) return [];
  const origins = log.originsOf(turn);
  return log.droppedFor(turn).flatMap((dropped) => {
    const { runId, workflow, writes } = dropped;
    const from = { runId, workflow, ...(origins.includes(dropped) && { isInherited: true }) };
    return [...writes.values()].flatMap(({ callId, tool, state: status }) =>
      status === "done" || status === "unknown" ? { ...from, callId, tool, status } : [],
    );
  });
}

async function givenInput(copy: WorkingCopy): Promise<unknown> {
  const { run, input = run.rawInput } = copy.record.context;
  copy.assertHasPayloads();
  return input && copy.payloads.get(input);
}

export async function inputOf(env: Environment, viewer: Viewer, runId: string): Promise<unknown> {
  return givenInput(await openFor(env, viewer, runId));
}

/** A run keeps only its current stage's prompt, and has none until its turn has come. */
async function openingMessages(copy: WorkingCopy): Promise<Message[]> {
  const { run, prompt, policy } = copy.record.context;
  if (!run.chat && prompt !== undefined && policy.stages.length === 1)
    return splitPreamble(await promptMessages(copy.payloads, prompt))[1];
  const input = await givenInput(copy);
  const content = typeof input === "string" ? input : stringify(input);
  return (run.chat && messagesInInput(input)) || [{ role: "user", content }];
}

/** These come from the run's result, and so hold no text that a check could have refused. */
async function messagesOfTurn(env: Environment, runId: string): Promise<Message[]> {
  try {
    const copy = await WorkingCopy.open(env, runId);
    if (!copy || copy.payloadsErased) return [];
    const { state, context } = copy.record;
    const reader = { context, payloads: copy.payloads };
    const { messages } = await viewOf(copy);
    const answer = messages.at(-1)?.role === "assistant" ? undefined : await answerText(reader, state);
    const closing: Message[] = answer === undefined ? [] : [{ role: "assistant", content: answer }];
    return [
      ...(await openingMessages(copy)),
      ...(await wordsAfterInput(reader, 0, undefined)),
      ...(await steerMessages(reader, 0)),
      ...messages,
      ...closing,
    ];
  } catch (error) {
    if (!(error instanceof PawlError && ["record_corrupt", "unknown_workflow"].includes(error.code))) throw error;
    env.report(error);
    return [];
  }
}

export async function messagesOf(
  env: Environment,
  viewer: Viewer,
  id: string,
  query: MessageQuery = {},
): Promise<ThreadMessage[]> {
  const { limit = Infinity, after, order, ...owner } = checked(messagesSchema(), query, "The query");
  const inOrder = <T>(list: T[]): T[] => (order === "oldest" ? list : list.reverse());
  const sign = order === "oldest" ? 1 : -1;
  const [seenTurn = -sign * Infinity, seenMessage = 0] = after?.split("-").map(Number) ?? [];
  const found: ThreadMessage[] = [];
  for (const { runId, at } of inOrder(await branchOf(env, keyFor(viewer, id, owner)))) {
    if (sign * at < sign * seenTurn) continue;
    for (const [number, message] of inOrder([...(await messagesOfTurn(env, runId)).entries()])) {
      if (at === seenTurn && sign * number <= sign * seenMessage) continue;
      if (found.push({ ...message, runId, cursor: `${at}-${number}` }) === limit) return found;
    }
  }
  return found;
}
