// A process that holds runs whose model says nothing, or reads their streams. It counts what it asks of the store.

import assert from "node:assert/strict";
import { setTimeout as sleep } from "node:timers/promises";
import { Redis } from "ioredis";
import pg from "pg";
import { createHarness, workflow } from "../../dist/index.js";
import { storeAt } from "../contestants/pawl.ts";
import { schema } from "../contestants/root-schema.ts";
import { type Chunk, type Model, model } from "../model.ts";
import { promptFor, ticketFor } from "../workloads.ts";
import { serve } from "./child.ts";

/** A token for the run with this number, so long after the first of its batch. */
export type Cue = { run: number; afterMs: number };

const TOKEN = "word ";
const STARTED_AT_ONCE = 250;
const PATIENCE_MS = 60_000;

/** The system's monotonic clock, which all processes share. */
const nowMs = () => Number(process.hrtime.bigint()) / 1e6;

async function until(what: string, isDone: () => boolean): Promise<void> {
  const deadlineAtMs = nowMs() + PATIENCE_MS;
  while (!isDone()) {
    if (nowMs() > deadlineAtMs) throw new Error(`Gave up waiting until ${what}.`);
    await sleep(10);
  }
}

let storeCalls = 0;
function countCallsOf<Client>(prototype: Client, method: keyof Client): void {
  const original = prototype[method] as (...args: unknown[]) => unknown;
  prototype[method] = function (this: Client, ...args: unknown[]) {
    storeCalls++;
    return original.apply(this, args);
  } as Client[keyof Client];
}
countCallsOf(Redis.prototype, "sendCommand");
countCallsOf(pg.Client.prototype, "query");

/** A run that ends, or a fault, would make the figures look better than they are. */
function fail(reason: unknown): void {
  console.error(reason);
  process.exit(1);
}

let modelCalls = 0;
function noteCall(signal: AbortSignal | undefined): void {
  modelCalls++;
  signal!.addEventListener("abort", () => fail("A model call was given up."));
}

const openStreams = new Map<number, ReadableStreamDefaultController<Chunk>>();
const say = (run: number) => openStreams.get(run)!.enqueue({ type: "text-delta", id: "0", delta: TOKEN });

/** It never ends a reply. A stream opens with one token, by which a reader knows that it has caught up. */
const hanging: Model = {
  ...model,
  doGenerate({ abortSignal }) {
    noteCall(abortSignal);
    return new Promise(() => {});
  },
  async doStream({ prompt, abortSignal }) {
    noteCall(abortSignal);
    const [request] = prompt.find((message) => message.role === "user")!.content;
    const run = Number.parseInt((request as { text: string }).text, 10);
    const stream = new ReadableStream<Chunk>({ start: (controller) => void openStreams.set(run, controller) });
    openStreams.get(run)!.enqueue({ type: "text-start", id: "0" });
    say(run);
    return { stream };
  },
};

const silent = workflow({ id: "silent", input: schema.ticket, prompt: promptFor });
const streaming = workflow({ id: "streaming", input: schema.ticket, prompt: promptFor, stream: true });

const harness = createHarness({
  workflows: [silent, streaming],
  store: await storeAt(JSON.parse(process.argv[2]!)),
  model: hanging,
  concurrency: 100_000,
  onError: fail,
});

/** Starts runs, and answers with their ids once each is in its model call. */
async function hold({ runs, stream }: { runs: number; stream: boolean }): Promise<string[]> {
  const runIds: string[] = [];
  while (runIds.length < runs) {
    const numbers = Array.from(
      { length: Math.min(STARTED_AT_ONCE, runs - runIds.length) },
      (_, at) => runIds.length + at,
    );
    const started = await Promise.all(numbers.map((run) => harness.start(stream ? streaming : silent, ticketFor(run))));
    runIds.push(...started.map(({ runId }) => runId));
    await until("each run has called the model", () => modelCalls >= runIds.length);
  }
  assert.equal(modelCalls, runs);
  return runIds;
}

/** Answers with the time at which the model gave each token. */
async function speak(cues: Cue[]): Promise<number[]> {
  return Promise.all(
    cues.map(async ({ run, afterMs }) => {
      await sleep(afterMs);
      const atMs = nowMs();
      say(run);
      return atMs;
    }),
  );
}

/** For each run, when each token came that has not been collected. */
const arrivals: number[][] = [];

async function read(runId: string, times: number[]): Promise<void> {
  let unfinished = 0;
  for await (const item of harness.stream(runId)) {
    if (item.type === "withdrawn") break;
    if (item.type !== "text") continue;
    for (unfinished += item.text.length; unfinished >= TOKEN.length; unfinished -= TOKEN.length) times.push(nowMs());
  }
  fail(`The stream of ${runId} ended.`);
}

/** Answers with the time at which each token reached its reader. */
async function collect(cues: Pick<Cue, "run">[]): Promise<number[]> {
  await until("every token has come", () => arrivals.reduce((sum, times) => sum + times.length, 0) >= cues.length);
  return cues.map(({ run }) => arrivals[run]!.shift() ?? assert.fail(`A token of run ${run} never came.`));
}

async function follow(runIds: string[]): Promise<void> {
  for (const [run, runId] of runIds.entries()) read(runId, (arrivals[run] = [])).catch(fail);
  await collect(runIds.map((_, run) => ({ run })));
}

function totals() {
  const { user, system } = process.cpuUsage();
  return { calls: storeCalls, cpuMs: (user + system) / 1_000 };
}

const commands = { hold, speak, follow, collect, totals, collectGarbage: () => gc!() };
export type Commands = typeof commands;
serve(commands);
