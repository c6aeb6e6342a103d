import { createHarness } from "pawl";
import { creditLedger } from "pawl/credits";
import { manualClock, reply, scriptedModel } from "pawl/testing";
import { expect, test } from "vitest";
import { eachStore } from "../support/stores.ts";
import { counting, life, patched, price, using } from "./setup.ts";

const SEED = Number(process.env.SEED ?? 1);
const GRANTS = { acme: 100_000_000, globex: 100_000_000, pauper: 3_000 };
// biome-ignore format: a list of names.
const FAULTS = [
  "provider refuses", "wrong reply", "cut off", "cancel here", "cancel elsewhere", "death in a call",
  "death before settling", "death after settling", "commit fails", "commit's answer is lost", "store is down",
  "reserve fails", "reserve's answer is lost", "settle fails", "settle's answer is lost",
];

function seeded(state: number): () => number {
  return () => (state = (Math.imul(state, 1_664_525) + 1_013_904_223) >>> 0) / 2 ** 32;
}

interface Call {
  runId: string;
  held: number;
  /** Left out where the charge is an estimate. */
  owed?: number;
  isCancelledHere?: boolean;
  /** A stored record lists its charge, so any worker can settle it. None does after a cancellation or an outage. */
  isCommitted?: boolean;
  /** A planted fault kept its own worker from settling it. */
  isThwarted?: boolean;
}

/** Runs workflows under faults, and notes beside the ledger what each call that reached the model should cost. */
async function soak(store, attemptCount: number) {
  const random = seeded(SEED);
  const clock = manualClock();
  const ledger = creditLedger(store, { price, clock });
  for (const [tenant, credits] of Object.entries(GRANTS)) await ledger.grant(tenant, credits, { id: "opening" });
  const flow = counting({ settings: { maxOutputTokens: 100 }, budget: { repairs: 5, replays: 5 } });
  const shared = { workflows: [flow], clock, onError: () => {} };
  const operator = createHarness({ ...shared, store, meter: ledger, model: scriptedModel([]) });

  const struck = new Set<string>();
  const strikes = (fault: string, odds: number) => random() < odds && Boolean(struck.add(fault));
  // The pause before the next try is over as soon as the worker asks to wait for it, and so is a backoff.
  const down = () => (void skip(1), Promise.reject(new Error("down")));
  /** By attempt id. */
  const calls = new Map<string, Call>();

  function startWorker() {
    const { mortal, die, death, state } = life();
    let hold;
    let latest: Call | undefined;
    let outage = 0;
    const flaky = async (name: string, work: () => Promise<any>) => {
      if (strikes(`${name} fails`, 0.03)) return down();
      const answer = await work();
      return strikes(`${name}'s answer is lost`, 0.03) ? down() : answer;
    };
    const commit = async (given) => {
      if (outage === 0 && strikes("store is down", 0.02)) outage = 3;
      if (outage > 0) return (outage--, down());
      return flaky("commit", async () => {
        const answer = await store.commit(given);
        if (answer === "committed")
          for (const { id } of JSON.parse(given.record).unsettled ?? []) calls.get(id)!.isCommitted = true;
        return answer;
      });
    };
    // During a call, the stored record still lists the charge of the reply before it. Whoever cancels the run settles
    // that one again, and a worker that dies over it has not always come to the charge of the call that it aborted.
    const dieSettling = ({ runId }) => {
      if (latest?.isCancelledHere && latest.runId === runId) latest.isThwarted ??= true;
      return die();
    };
    const settle = async (charge) => {
      const call = calls.get(charge.id)!;
      call.isThwarted ??= true;
      if (strikes("death before settling", 0.02)) return dieSettling(charge);
      await flaky("settle", () => ((call.isThwarted = false), ledger.settle(charge)));
      if (strikes("death after settling", 0.02)) return dieSettling(charge);
    };
    const reserve = (given) => flaky("reserve", () => ledger.reserve((hold = given)));

    async function answer({ signal }) {
      expect(calls.has(hold.id)).toBe(false);
      const call: Call = { runId: hold.runId, held: price(hold.usage), owed: 0 };
      calls.set(hold.id, (latest = call));
      if (strikes("provider refuses", 0.1)) return reply.httpError(429);
      if (strikes("death in a call", 0.02)) return die();
      const canceller = strikes("cancel here", 0.03) ? harness : strikes("cancel elsewhere", 0.03) && operator;
      call.isCancelledHere = canceller === harness;
      if (canceller || strikes("cut off", 0.03)) call.owed = undefined;
      if (canceller) await canceller.cancel(hold.runId).catch(() => {});
      else if (call.owed === undefined) return reply.cutOff("{");
      const used = using(1 + Math.floor(random() * 50), 1 + Math.floor(random() * 100));
      // A call that was aborted in time is charged an estimate, whatever it would have said.
      if (!signal.aborted) call.owed = price(used.usage);
      return reply.json({ count: strikes("wrong reply", 0.5) ? `${calls.size}` : 1 }, used);
    }

    const harness = createHarness({
      ...shared,
      store: mortal(patched(store, { commit })),
      meter: mortal(patched(ledger, { reserve, settle })),
      model: scriptedModel(answer, { record: false }),
      onEvent: ({ to, trigger }) => to === "recoverable" && trigger !== "candidate.checked" && skip(10),
    });
    return { harness, death, state };
  }

  let skipping = Promise.resolve();
  const skip = (seconds: number) => (skipping = skipping.then(() => clock.advance({ seconds })));

  let worker = startWorker();
  for (let number = 0; calls.size < attemptCount; number++) {
    const options = { key: `${number}`, tenant: number % 20 === 0 ? "pauper" : number % 2 ? "acme" : "globex" };
    while (!(await Promise.race([worker.harness.run(flow, "Count", options).catch(onlyOutage), worker.death]))) {
      await skipping;
      await clock.advance({ seconds: 16 });
      if (worker.state.isDead) worker = startWorker();
    }
    await skipping;
  }
  await clock.advance({ hours: 1 });
  await operator.work({ once: true });
  return { ledger, calls, struck };
}

function onlyOutage(error): undefined {
  if (error.code !== "store_unavailable") throw error;
}

eachStore((open, kind) => {
  const count = Number(process.env.SOAK_ATTEMPTS ?? (kind === "memory" ? 10_000 : 500));

  test(`after ${count} seeded attempts with faults, grants equal balance plus charges, and no hold is left`, async () => {
    const { ledger, calls, struck } = await soak(open(), count);
    expect([...struck].sort()).toEqual(FAULTS.toSorted());

    const charges = new Map<string, number>();
    for (const [tenant, granted] of Object.entries(GRANTS)) {
      const entries: any[] = await ledger.entries(tenant, { limit: 2 * count });
      const charged = entries.filter(({ state }) => state === "charged");
      for (const { id, credits } of charged) charges.set(id, credits);
      const available = charged.reduce((left, { credits }) => left - credits, granted);
      expect(await ledger.balance(tenant)).toEqual({ available, held: 0 });
      expect(entries.filter(({ state }) => state === "held")).toEqual([]);
    }

    expect([...charges.keys()].filter((id) => !calls.has(id))).toEqual([]);
    const misbilled = [...calls].filter(([id, { held, owed, isCommitted, isThwarted }]) => {
      const charge = charges.get(id) ?? 0;
      if (isThwarted && !isCommitted) return charge !== 0;
      return owed === undefined ? charge === 0 || charge > held : charge !== owed;
    });
    expect(misbilled.map(([id, call]) => ({ ...call, charge: charges.get(id) }))).toEqual([]);
  }, 900_000);
});
