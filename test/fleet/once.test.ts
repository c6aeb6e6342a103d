import { reply, scriptedModel } from "pawl/testing";
import { expect, test } from "vitest";
import { eachStore } from "../support/stores.ts";
import { echo, eventually, heldModel, LEASE_MS, member, offerOnly, reviewed, tickUntil } from "./fleet.ts";

eachStore((open) => {
  test("work({ once: true }) drives what is due, fires deadlines, takes over, and leaves no timer", async () => {
    const [store, stuck] = [open(), heldModel((text) => text === "orphan")];
    const earlier = member({ store, model: stuck });
    const expiring = await earlier.run(reviewed, "text");
    const cron = member({ store, queue: offerOnly() });
    await earlier.clock.advance(72 * 3_600_000 - LEASE_MS);
    const waiting = await earlier.run(reviewed, "text");
    const orphan = await earlier.start(echo, "orphan");
    await eventually(() => stuck.held.length === 1);
    await cron.clock.advance({ hours: 72 });
    const offered = await cron.start(echo, "text");

    let report: unknown;
    void cron.work({ once: true }).then((given) => (report = given));
    await tickUntil([cron], () => report);
    expect(report).toEqual({ woken: 3, skipped: 0 });
    const views = await Promise.all([expiring, waiting, orphan, offered].map(({ runId }) => cron.get(runId)));
    expect(views.map(({ status }) => status)).toEqual(["cancelled", "waiting", "accepted", "accepted"]);
    expect(cron.clock.pending()).toBe(0);
    expect(await cron.work({ once: true })).toEqual({ woken: 0, skipped: 0 });
  });

  test("two calls at once share a backlog of several pages, and each run is driven once", async () => {
    const [store, model] = [open(), scriptedModel([reply.text("done")], { repeatLast: true })];
    const [one, two] = [member({ store, model, queue: offerOnly() }), member({ store, model })];
    await Promise.all(Array.from({ length: 230 }, () => one.start(echo, "text")));
    await Promise.all([one.work({ once: true }), two.work({ once: true })]);
    expect(await one.runs.list({ status: "accepted", limit: 1_000 })).toHaveLength(230);
    expect(model.calls).toHaveLength(230);
  });
});
