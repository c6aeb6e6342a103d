import { createHarness, workflow } from "pawl";
import { manualClock, scriptedModel } from "pawl/testing";
import { expect, onTestFinished, test } from "vitest";
import { z } from "zod";
import { until } from "../support/redis.ts";
import { pacedModel } from "./paced-model.ts";

const chat = workflow({ id: "chat", input: z.string(), prompt: (text) => text });

/** Counts a store's answers, and knows which topics it is watching. */
export function observed(inner) {
  const answered = { load: 0, swapLease: 0, events: 0, text: 0 };
  const live = new Set<string>();
  let pending = 0;
  const counted = Object.keys(answered).map((name) => [
    name,
    (...args) => {
      pending++;
      return inner[name](...args).finally(() => [pending--, answered[name]++]);
    },
  ]);
  const watch = (runId, topic, onNews) => {
    const stop = inner.watch(runId, topic, (isLive) => {
      live[isLive ? "add" : "delete"](topic);
      onNews(isLive);
    });
    return () => [live.delete(topic), stop()];
  };
  const settled = () => until("the store's answers", async () => pending === 0);
  return { store: { ...inner, ...Object.fromEntries(counted), watch }, answered, live, settled };
}

export function idleCases({ fresh, open }) {
  /** A streamed run whose model is silent, and another process on the same store. */
  async function quietRun() {
    const [place, paced, clock] = [fresh(), pacedModel(), manualClock()];
    const [here, there] = [observed(open(place)), observed(open(place))];
    const [writer, other] = [here, there].map(({ store }) =>
      createHarness({ workflows: [chat], model: paced.model, store, clock }),
    );
    for (const harness of [writer, other]) onTestFinished(() => harness.close());
    const { runId } = await writer.start(chat, "Hello", { stream: true });
    const call = await paced.call();
    async function pass(seconds: number) {
      for (let half = 0; half < 2 * seconds; half++) {
        await clock.advance(500);
        await Promise.all([here.settled(), there.settled()]);
      }
    }
    return { runId, call, clock, here, there, writer, other, pass };
  }

  test("an idle reader stops asking, and still gets the next token and the result at once", async () => {
    const { runId, call, there, other, pass } = await quietRun();
    const items: any[] = [];
    const reading = (async () => {
      for await (const item of other.stream(runId)) if (item.type !== "event") items.push(item);
    })();
    await pass(4);
    await until("both watches", async () => there.live.size === 2);
    await there.settled();
    const before = there.answered.load;
    await pass(30);
    expect(there.answered.load - before).toBeLessThanOrEqual(5);

    call.say("Hi");
    await until("the token", async () => items.length > 0);
    call.finish();
    await reading;
    expect(items).toMatchObject([{ text: "Hi" }, { result: { status: "accepted" } }]);
    expect(there.live.size).toBe(0);
  });

  test("a waiter in another process hears of the end at once", async () => {
    const { runId, call, there, other, pass } = await quietRun();
    const waiting = other.wait(runId);
    await pass(4);
    await until("the watch", async () => there.live.has("log"));
    call.say("Hi");
    call.finish();
    expect(await waiting).toMatchObject({ status: "accepted", value: "Hi" });
  });

  test("a waiter in another process takes over as soon as a shift is cut off", async () => {
    const [place, clock] = [fresh(), manualClock()];
    const slow = workflow({ id: "slow", input: z.string(), prompt: (text) => text, context: () => load() });
    let load = () => new Promise<{ id: string; data: string }>(() => {});
    const [here, there] = [observed(open(place)), observed(open(place))];
    const [host, other] = [here, there].map(({ store }) =>
      createHarness({ workflows: [slow], model: scriptedModel(["Hi"]), store, clock }),
    );
    for (const harness of [host, other]) onTestFinished(() => harness.close());
    const shift = host.shift({ deadlineMs: 5_000 });
    const { runId } = await shift.start(slow, "Hello");
    const waiting = other.wait(runId);
    await until("the watch", () =>
      clock
        .advance(100)
        .then(() => there.settled())
        .then(() => there.live.has("log")),
    );
    await Promise.all([here.settled(), there.settled()]);
    load = async () => ({ id: "wiki", data: "" });
    await clock.advance(5_000);
    expect(await waiting).toMatchObject({ status: "accepted" });
  });

  test("a quiet run renews its lease three times in its length, and hears of a cancellation without that", async () => {
    const { runId, call, clock, here, other, pass } = await quietRun();
    await pass(2);
    await until("the watch", async () => here.live.has("lease"));
    await here.settled();
    const before = here.answered.swapLease;
    await pass(30);
    expect(here.answered.swapLease - before).toBe(6);
    expect((await here.store.load(runId)).lease.untilMs - clock.now()).toBeGreaterThanOrEqual(10_000);

    await other.cancel(runId);
    await until("the abort", async () => call.signal.aborted);
    await until("the watch's end", async () => here.live.size === 0);
  });
}
