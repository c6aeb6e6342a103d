// One contestant's process. It does what the parent asks, and checks every answer.

import assert from "node:assert/strict";
import { subscribe } from "node:diagnostics_channel";
import type { Socket } from "node:net";
import * as work from "../workloads.ts";

export interface Batch {
  workload: work.Workload;
  inFlight: number;
  /** Runs are started until there have been this many, and until `durationMs` has passed. */
  runs?: number;
  durationMs?: number;
  turns?: number;
}

const sockets = new Set<Socket>();
subscribe("net.client.socket", (message) => void sockets.add((message as { socket: Socket }).socket));

const [library, place] = process.argv.slice(2);
const { open } = await import(`../contestants/${library}.ts`);
let contestant: work.Contestant = await open(JSON.parse(place!));
let lastId = 1_000_000;

async function time({ workload, inFlight, runs = inFlight, durationMs = 0, turns = work.LOOP_TURNS }: Batch) {
  work.loop.turns = turns;
  Object.assign(work.calls, { model: 0, tool: 0 });
  const latenciesMs: number[] = [];
  const startedAtMs = performance.now();
  let started = 0;

  async function lane(): Promise<void> {
    while (started < runs || performance.now() - startedAtMs < durationMs) {
      started++;
      const ticket = work.ticketFor(++lastId);
      const beforeMs = performance.now();
      const answer = await contestant[workload]!(ticket);
      latenciesMs.push(performance.now() - beforeMs);
      if (!work.isRight(answer, ticket)) throw new Error(`Wrong answer to ${ticket.id}: ${JSON.stringify(answer)}`);
    }
  }

  await Promise.all(Array.from({ length: inFlight }, lane));
  const elapsedMs = performance.now() - startedAtMs;
  const [model, tool] = workload === "loop" ? [turns + 1, turns] : [2, 0];
  assert.deepEqual(work.calls, { model: model * started, tool: tool * started });
  return { runsPerSecond: (1_000 * started) / elapsedMs, latenciesMs };
}

/** Counts at the sockets, so that no client has to be believed. A round trip is an answer that follows a write. */
async function traffic(batch: Batch) {
  const bytesWritten = () => [...sockets].reduce((sum, socket) => sum + socket.bytesWritten, 0);
  let roundTrips = 0;
  const unwatch = [...sockets].map((socket) => {
    let answeredBytes = socket.bytesWritten;
    const count = () => {
      if (socket.bytesWritten > answeredBytes) roundTrips++;
      answeredBytes = socket.bytesWritten;
    };
    socket.prependListener("data", count);
    return () => socket.off("data", count);
  });
  const [bytesBefore, socketsBefore] = [bytesWritten(), sockets.size];
  const { latenciesMs } = await time(batch);
  const runs = latenciesMs.length;
  for (const stop of unwatch) stop();
  assert.equal(sockets.size, socketsBefore, "A connection was opened during the count, and went uncounted.");
  return { latenciesMs, roundTrips: roundTrips / runs, sentBytes: (bytesWritten() - bytesBefore) / runs };
}

async function memory() {
  gc!();
  const { heapUsed, external, rss } = process.memoryUsage();
  return { liveBytes: heapUsed + external, residentBytes: rss };
}

/** Empties a store that is in this process. Mastra's slows down as it fills. */
async function reopen(): Promise<void> {
  await contestant.close();
  contestant = await open(JSON.parse(place!));
}

const commands = {
  reopen,
  time,
  traffic,
  memory,
  peakBytes: async () => process.resourceUsage().maxRSS * 1_024,
  close: () => contestant.close(),
};
export type Commands = typeof commands;

// A rejection here ends the process, which the parent reports.
process.on("message", async ([name, batch]: [keyof Commands, Batch]) => process.send!([await commands[name](batch)]));
process.on("disconnect", () => process.exit());
process.send!([]);
