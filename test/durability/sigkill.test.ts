import { fork } from "node:child_process";
import { once } from "node:events";
import { mkdtempSync, rmSync, symlinkSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import { build } from "esbuild";
import { manualClock } from "pawl/testing";
import { afterAll, beforeAll, expect, test } from "vitest";
import { counts, rig, ruling } from "../loop/rig.ts";
import { eachSharedStore } from "../support/stores.ts";
import { tally } from "./tally.ts";
import type { Plan } from "./victim.ts";

const START_MS = manualClock().now();
const LEASE_MS = 15_000;

const here = (path: string) => fileURLToPath(new URL(path, import.meta.url));
const scratch = mkdtempSync(join(tmpdir(), "pawl-victim-"));
const victim = join(scratch, "victim.mjs");

// Bundled once, because it is started many times.
beforeAll(async () => {
  symlinkSync(here("../../node_modules"), join(scratch, "node_modules"), "junction");
  await build({
    entryPoints: [here("victim.ts")],
    outfile: victim,
    bundle: true,
    packages: "external",
    format: "esm",
    platform: "node",
  });
});
afterAll(() => rmSync(scratch, { recursive: true, force: true }));

/** Runs a real process until it says where it is, and kills it there. */
async function killAt(plan: Plan): Promise<string> {
  const child = fork(victim, [JSON.stringify(plan)], { execArgv: [] });
  const exited = once(child, "exit");
  const [said] = await Promise.race([once(child, "message"), exited]);
  child.kill("SIGKILL");
  expect(await exited).toEqual([null, "SIGKILL"]);
  return said;
}

eachSharedStore(({ fresh, open }) => {
  async function afterKillIn(place: Plan["place"], script: ReturnType<typeof counts>) {
    const store = fresh();
    expect(await killAt({ store, place, nowMs: START_MS })).toBe(place);
    const heir = rig(tally(), script, { store: open(store) });
    const [listed] = await heir.harness.runs.list();
    const { runId } = listed!;
    expect((await heir.harness.work({ once: true })).woken).toBe(0);
    await heir.clock.advance(LEASE_MS);
    return { ...heir, runId, spent: async () => (await heir.harness.history(runId)).at(-1)?.budget.after };
  }

  test("a run killed in a model call is carried on: the same repair is sent again, and both calls count", async () => {
    const { harness, runId, model, spent } = await afterKillIn("model", counts(2));
    expect(await harness.wait(runId)).toMatchObject({
      status: "accepted",
      value: { n: 2 },
      usage: { estimated: true },
    });
    expect(model.calls.map(({ text }) => text)).toEqual([expect.stringContaining("1 is odd.")]);
    expect(await spent()).toMatchObject({ modelCalls: 3, repairs: 1, replays: 1, takeovers: 1 });
  });

  test("a kill gives back no repair that was spent", async () => {
    const { harness, runId } = await afterKillIn("model", counts(3, 2));
    expect(await harness.wait(runId)).toMatchObject({
      status: "failed",
      reason: { code: "odd", exhausted: "repairs" },
    });
  });

  test("a run killed in validation is carried on by a worker, with no further model call", async () => {
    const { harness, runId, spent } = await afterKillIn("check", []);
    await harness.work({ once: true });
    expect(await harness.get(runId)).toMatchObject({
      status: "accepted",
      value: { n: 2 },
      usage: { estimated: false },
    });
    expect(await spent()).toEqual({ modelCalls: 2, tokens: 220, repairs: 1, takeovers: 1 });
  });

  test("a run killed in a wait still has its request, and needs no takeover", async () => {
    const { harness, runId, request, spent } = await afterKillIn("wait", []);
    const asked = await request();
    expect(await harness.approvals.decide(asked.id, ruling(asked))).toBe("recorded");
    expect(await harness.wait(runId)).toMatchObject({ status: "accepted", value: { n: 200 } });
    expect(await spent()).toEqual({ modelCalls: 2, tokens: 220, repairs: 1, approvals: 1 });
  });

  test.each([
    ["model", "replays"],
    ["check", "takeovers"],
  ] as const)("a run that kills every worker in its %s ends, for want of %s", async (place, exhausted) => {
    const store = fresh();
    const said: string[] = [];
    for (let worker = 0; worker < 3; worker++)
      said.push(await killAt({ store, place, nowMs: START_MS + worker * LEASE_MS, budget: { [exhausted]: 1 } }));
    expect(said).toEqual([place, place, "failed"]);
    const { run } = rig(tally(), [], { store: open(store) });
    expect(await run("sheep", { key: "flock" })).toMatchObject({ reason: { code: "worker_lost", exhausted } });
  });
});
