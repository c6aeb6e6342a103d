import { ENTRIES, type Entry, entryFor, groupOf, isPeer, nameOf } from "../entries.ts";
import type { Standing } from "../measure/race.ts";
import type { Results } from "../measure/results.ts";
import { figure, KB } from "./figures.ts";

export interface Target {
  what: string;
  wanted: string;
  measured: string;
  isMet: boolean;
}

const atLeast = (what: string, ratio: number, least: number, note = ""): Target => ({
  what,
  wanted: `${least}× or more`,
  measured: `${figure(ratio)}×${note}`,
  isMet: ratio >= least,
});

const atMost = (what: string, ratio: number, most: number): Target => ({
  what,
  wanted: `${most}× or less`,
  measured: `${figure(ratio)}×`,
  isMet: ratio <= most,
});

/** Pawl's lead over the fastest of its rivals, at each number in flight. Unless all of them ran, there is no verdict. */
function leads(standings: Standing[], id: string, isRival: (entry: Entry) => boolean) {
  const pawl = standings.find(({ entry }) => entry.id === id);
  const rivals = standings.filter(({ entry }) => isRival(entry));
  if (!pawl || rivals.length < ENTRIES.filter(isRival).length) return [];
  return Object.keys(pawl.speeds).map((inFlight) => {
    const rate = ({ speeds }: Standing) => speeds[Number(inFlight)]!.runsPerSecond;
    const best = rivals.reduce((a, b) => (rate(b) > rate(a) ? b : a));
    return { at: `${inFlight} in flight`, ratio: rate(pawl) / rate(best), rival: ` (${nameOf(best.entry)})` };
  });
}

function* speedTargets(w: Standing[]): Generator<Target> {
  for (const [suffix, store] of [
    ["", "Redis, no fsync"],
    ["-fsync", "Redis with fsync"],
  ]) {
    const isDurablePeer = (entry: Entry) => isPeer(entry) && entry.store !== "memory" && (entry.fsync || !suffix);
    const overPeers = leads(w, `pawl-redis${suffix}`, isDurablePeer);
    for (const { at, ratio, rival } of overPeers)
      yield atLeast(`${store}, ${at}: speed against the fastest durable peer`, ratio, 5, rival);
    for (const { at, ratio } of overPeers) yield atLeast(`${store}, ${at}: the same, as a stretch`, ratio, 10);
    for (const { at, ratio } of leads(w, `pawl-redis${suffix}`, ({ id }) => id === `floor-redis${suffix}`))
      yield atMost(`${store}, ${at}: time against the floor's, as a stretch`, 1 / ratio, 3);
  }
  for (const { at, ratio } of leads(w, "pawl-redis", ({ id }) => id === "mastra-stages-redis"))
    yield atLeast(`Redis, no fsync, ${at}: speed against Mastra with a step for each stage`, ratio, 5);
  for (const [id, store] of [
    ["pawl-sqlite-fsync", "SQLite with fsync"],
    ["pawl-sqlite", "SQLite, no fsync"],
  ] as const) {
    for (const { at, ratio } of leads(w, id, (entry) => entry.id === "mastra-sqlite"))
      yield atLeast(`${store}, ${at}: speed against Mastra's, which has no fsync`, ratio, 3);
  }
  for (const [id, store] of [
    ["pawl-postgres-fsync", "Postgres with fsync"],
    ["pawl-postgres", "Postgres, no fsync"],
  ] as const) {
    const isRival = (entry: Entry) => isPeer(entry) && entry.store === "postgres" && entry.fsync === entryFor(id).fsync;
    for (const { at, ratio, rival } of leads(w, id, isRival))
      yield atLeast(`${store}, ${at}: speed against the faster of DBOS and LangGraph`, ratio, 3, rival);
  }
  for (const [id, store] of [
    ["pawl-memory", "Memory, emptied"],
    ["pawl-memory-filling", "Memory, left to fill"],
  ] as const) {
    const isRival = (entry: Entry) => isPeer(entry) && groupOf(entry) === groupOf(entryFor(id));
    for (const { at, ratio, rival } of leads(w, id, isRival))
      yield atLeast(`${store}, ${at}: speed against the fastest peer`, ratio, 1, rival);
  }
}

function* costTargets(w: Standing[]): Generator<Target> {
  const cost = w.find(({ entry }) => entry.id === "pawl-redis")?.cost;
  if (!cost) return;
  const { roundTrips = Infinity, dataBytes, spaceBytes } = cost;
  yield { what: "Redis: round trips", wanted: "3", measured: figure(roundTrips), isMet: roundTrips <= 3 };
  for (const [what, bytes] of [
    ["Redis: keys and values stored", dataBytes],
    ["Redis: its own memory for them", spaceBytes],
  ] as const)
    yield { what, wanted: "under 10 KB", measured: `${figure(bytes, KB)} KB`, isMet: bytes < 10 * KB };
}

export function* targetsOf({ w = [], growth, soak, import: times }: Results): Generator<Target> {
  yield* speedTargets(w);
  yield* costTargets(w);
  if (growth) {
    const { short, long } = growth;
    const what = `${figure(long.turns)} turns against ${short.turns}`;
    yield atMost(`${what}: bytes sent`, long.sentBytes! / short.sentBytes!, 12);
    yield atMost(`${what}: bytes stored`, long.dataBytes / short.dataBytes, 12);
  }
  if (soak) {
    const [first, last] = [soak[0]!, soak.at(-1)!];
    const what = `Live memory after ${figure(last.runs)} runs against after ${figure(first.runs)}`;
    yield atMost(what, last.liveBytes / first.liveBytes, 1.1);
  }
  if (times) yield atMost("Importing `pawl` against importing xstate and zod", times.pawlMs / times.baseMs, 1.5);
}
