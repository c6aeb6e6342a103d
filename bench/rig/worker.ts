// One contestant's process. It does what the parent asks, and checks every answer.

import assert from "node:assert/strict";
import { subscribe, unsubscribe } from "node:diagnostics_channel";
import { Session } from "node:inspector/promises";
import type { Socket } from "node:net";
import * as work from "../workloads.ts";
import { serve } from "./child.ts";

export interface Batch {
  workload: work.Workload;
  inFlight: number;
  /** Runs are started until there have been this many, and until `durationMs` has passed. */
  runs?: number;
  durationMs?: number;
  turns?: number;
}

const NEW_SOCKET = "net.client.socket";
const sockets = new Set<Socket>();
subscribe(NEW_SOCKET, (message) => void sockets.add((message as { socket: Socket }).socket));

const [library, place] = process.argv.slice(2);
const { open } = await import(`../contestants/${library}.ts`);
let contestant: work.Contestant = await open(JSON.parse(place!));
let lastId = 1_000_000;

async function time({ workload, inFlight, runs = inFlight, durationMs = 0, turns }: Batch) {
  const method = workload === "short-loop" ? "loop" : workload;
  work.loop.turns = turns ?? (workload === "short-loop" ? work.SHORT_LOOP_TURNS : work.LOOP_TURNS);
  Object.assign(work.calls, { model: 0, tool: 0 });
  const latenciesMs: number[] = [];
  const startedAtMs = performance.now();
  let started = 0;

  async function lane(): Promise<void> {
    while (started < runs || performance.now() - startedAtMs < durationMs) {
      started++;
      const ticket = work.ticketFor(++lastId);
      const beforeMs = performance.now();
      const answer = await contestant[method]!(ticket);
      latenciesMs.push(performance.now() - beforeMs);
      if (!work.isRight(answer, ticket)) throw new Error(`Wrong answer to ${ticket.id}: ${JSON.stringify(answer)}`);
    }
  }

  await Promise.all(Array.from({ length: inFlight }, lane));
  const elapsedMs = performance.now() - startedAtMs;
  const [model, tool] = method === "loop" ? [work.loop.turns + 1, work.loop.turns] : [2, 0];
  assert.deepEqual(work.calls, { model: model * started, tool: tool * started });
  return { runsPerSecond: (1_000 * started) / elapsedMs, latenciesMs };
}

async function profile(batch: Batch) {
  const session = new Session();
  session.connect();
  await session.post("Profiler.enable");
  await session.post("Profiler.start");
  await time(batch);
  return (await session.post("Profiler.stop")).profile;
}

/** Counts at the sockets, so that no client has to be believed. A round trip is an answer that follows a write. */
async function traffic(batch: Batch) {
  const bytesWritten = () => [...sockets].reduce((sum, socket) => sum + socket.bytesWritten, 0);
  let roundTrips = 0;
  const unwatch: (() => unknown)[] = [];
  function watch(socket: Socket): void {
    let answeredBytes = socket.bytesWritten;
    const count = () => {
      if (socket.bytesWritten > answeredBytes) roundTrips++;
      answeredBytes = socket.bytesWritten;
    };
    socket.prependListener("data", count);
    unwatch.push(() => socket.off("data", count));
  }
  const watchNew = (message: unknown) => watch((message as { socket: Socket }).socket);
  for (const socket of sockets) watch(socket);
  subscribe(NEW_SOCKET, watchNew);
  const bytesBefore = bytesWritten();
  const { latenciesMs } = await time(batch);
  const runs = latenciesMs.length;
  unsubscribe(NEW_SOCKET, watchNew);
  for (const stop of unwatch) stop();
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
  profile,
  memory,
  peakBytes: async () => process.resourceUsage().maxRSS * 1_024,
  close: () => contestant.close(),
};
export type Commands = typeof commands;
serve(commands);
