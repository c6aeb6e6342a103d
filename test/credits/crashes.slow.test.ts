import { spawn } from "node:child_process";
import { once } from "node:events";
import { join } from "node:path";
import { PawlError } from "pawl";
import { expect, test } from "vitest";
import { eachSharedStore, eachStore } from "../support/stores.ts";
import { billing, GRANT, life, patched, price, RIGHT, until, WRONG } from "./setup.ts";

const PAST_THE_LEASE = { seconds: 16 };
const down = () => Promise.reject(new Error("down"));
const BOTH = [
  { state: "charged", credits: 40 },
  { state: "charged", credits: 70 },
];

eachStore((open) => {
  test.each([
    ["before", 40, "first"],
    ["after", 40, "first"],
    ["before", 70, "last"],
    ["after", 70, "last"],
  ])(
    "a crash %s settling %i credits for the %s reply leaves one charge for each real attempt",
    async (when, credits) => {
      const store = open();
      const { run, worker, meter, model, clock, attempts, balance } = await billing(store, [WRONG, RIGHT]);
      const { mortal, die, death } = life();
      const settle = async (charge) => {
        const isFatal = price(charge.usage) === credits;
        if (!isFatal || when === "after") await meter.settle(charge);
        if (isFatal) await die();
      };
      void run({ store: mortal(store), meter: mortal(patched(meter, { settle })), onEvent: undefined });
      await death;
      expect((await balance()).held > 0).toBe(when === "before");

      await clock.advance(PAST_THE_LEASE);
      expect(await worker().work({ once: true })).toEqual({ woken: 1, skipped: 0 });
      expect((await run()).status).toBe("accepted");
      expect([model.calls.length, await attempts()]).toMatchObject([2, BOTH]);
      expect(await balance()).toEqual({ available: GRANT - 110, held: 0 });
      expect((await worker().work({ once: true })).woken).toBe(0);
    },
  );

  test("the hold of a worker that died in a call expires, and the replay has its own", async () => {
    const store = open();
    const { mortal, die, death } = life();
    const { run, meter, holds, clock, attempts, balance } = await billing(store, (_, index) => (index ? RIGHT : die()));
    void run({ store: mortal(store), meter: mortal(meter) });
    await death;
    await clock.advance(PAST_THE_LEASE);
    expect((await run()).status).toBe("accepted");

    await clock.advance(holds[0].expiresAtMs - clock.now() - 1);
    expect((await balance()).held).toBe(price(holds[0].usage));
    await clock.advance(1);
    expect(await balance()).toEqual({ available: GRANT - 70, held: 0 });
    expect(await attempts()).toMatchObject([{ state: "expired", credits: 0 }, BOTH[1]]);
  });

  test("a worker that was only stalled is charged for its late reply, though its hold has expired", async () => {
    const store = open();
    let wake;
    const stalled = new Promise((resolve) => (wake = resolve));
    const { run, model, clock, attempts, balance } = await billing(store, (_, index) => (index ? RIGHT : stalled));
    const first = run({ clock: { now: () => clock.now(), after: () => () => {} } });
    await until(() => model.calls.length);
    await clock.advance({ minutes: 35 });
    expect((await run()).status).toBe("accepted");
    expect((await attempts())[0].state).toBe("expired");

    wake(WRONG);
    expect(await first).toMatchObject({ status: "accepted", value: { count: 3 } });
    expect([await attempts(), await balance()]).toMatchObject([BOTH, { available: GRANT - 110, held: 0 }]);
  });

  test("a settlement that fails doesn't hold up the result, and a worker makes it later", async () => {
    const { run, worker, meter, clock, attempts } = await billing(open(), [WRONG, RIGHT]);
    const errors: Error[] = [];
    const result = await run({ meter: patched(meter, { settle: down }), onError: (error) => errors.push(error) });
    expect([result.status, errors[0].message]).toEqual(["accepted", "down"]);
    expect(await attempts()).toMatchObject([{ state: "held" }, { state: "held" }]);
    await clock.advance({ hours: 1 });
    await worker().work({ once: true });
    expect(await attempts()).toMatchObject(BOTH);
  });

  test("a reply that comes after a cancellation is billed once the meter is back, and onError is told", async () => {
    const script = async () => (await worker().cancel(holds[0].runId), RIGHT);
    const { run, worker, meter, holds, clock, attempts } = await billing(open(), script);
    const errors: Error[] = [];
    let isDown = true;
    const settle = (charge) => (isDown ? down() : meter.settle(charge));
    const result = await run({ meter: patched(meter, { settle }), onError: (error) => errors.push(error) });
    expect([result.status, errors[0]]).toMatchObject(["cancelled", { message: "down" }]);
    await clock.advance({ minutes: 1 });
    expect(await attempts()).toMatchObject([{ state: "held" }]);
    isDown = false;
    await until(async () => (await clock.advance({ seconds: 1 }), (await attempts())[0].state === "charged"));
    expect((await worker().get(result.runId)).usage.cost).toBe(70);
  });

  test("a reply that the store will never take is charged all the same", async () => {
    const store = open();
    const { run, model, attempts } = await billing(store, [RIGHT]);
    const tooLarge = () => Promise.reject(new PawlError("limit_exceeded", "It is too large."));
    const commit = (given) => (model.calls.length > 0 ? tooLarge() : store.commit(given));
    await expect(run({ store: patched(store, { commit }) })).rejects.toMatchObject({ code: "limit_exceeded" });
    expect(await attempts()).toMatchObject([BOTH[1]]);
  });
});

eachSharedStore(({ fresh, open }) => {
  test.each(["before", "after"])("SIGKILL %s settling leaves one charge for each real attempt", async (when) => {
    const shared = fresh();
    const { run, clock, attempts, balance } = await billing(open(shared), [RIGHT]);
    const args = ["--import", "tsx", join(import.meta.dirname, "dying-worker.ts"), JSON.stringify(shared), when];
    expect(await once(spawn(process.execPath, args, { stdio: "inherit" }), "exit")).toEqual([null, "SIGKILL"]);
    await clock.advance(PAST_THE_LEASE);
    expect((await run()).status).toBe("accepted");
    expect([await attempts(), await balance()]).toMatchObject([BOTH, { available: GRANT - 110, held: 0 }]);
  });
});
