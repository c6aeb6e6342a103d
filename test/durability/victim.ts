// A process that drives one keyed run, with one repair, up to a given place. It says so there, and waits to be killed.

import { setImmediate } from "node:timers/promises";
import { createHarness } from "pawl";
import { manualClock, reply, scriptedModel } from "pawl/testing";
import { openStore, type StoreDescription } from "../support/store-description.ts";
import { type TallyOptions, tally } from "./tally.ts";

export interface Plan extends Pick<TallyOptions, "budget"> {
  store: StoreDescription;
  place: "model" | "check" | "wait";
  nowMs: number;
}

const { store: description, place, nowMs, budget }: Plan = JSON.parse(process.argv[2]!);
const store = openStore(description);
// Listening keeps the process alive, and ends it if the test is gone.
process.on("disconnect", () => process.exit(1));

const halt = () => new Promise<never>(() => process.send!(place));

async function haltOnceValidating() {
  const [run] = await harness.runs.list();
  while ((await harness.history(run!.runId)).at(-1)?.to !== "validating") await setImmediate();
  return halt();
}

const usage = { inputTokens: 100, outputTokens: 10 };
const flow = tally({ budget, onCheck: place === "check" ? haltOnceValidating : undefined });
const harness = createHarness({
  workflows: [flow],
  store,
  clock: manualClock(nowMs),
  approver: () => "pending",
  model: scriptedModel(({ text }) => {
    if (!text.includes("is odd")) return reply.json({ n: 1 }, { usage });
    return place === "model" ? halt() : reply.json({ n: place === "wait" ? 200 : 2 }, { usage });
  }),
});

const { status } = await harness.run(flow, "sheep", { key: "flock" });
process.send!(status === "waiting" ? "wait" : status);
