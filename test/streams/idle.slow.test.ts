// What quiet runs and readers ask of a store. Where a test awaits news without moving the clock, no poll can have brought it.

import { createHarness, workflow } from "pawl";
import { manualClock } from "pawl/testing";
import { describe, expect, onTestFinished, test } from "vitest";
import { z } from "zod";
import { serverWith, storeOn } from "../persistence/redis-setup.ts";
import { until } from "../support/redis.ts";
import { eachSharedStore } from "../support/stores.ts";
import { idleCases, observed } from "./idle-cases.ts";
import { pacedModel } from "./paced-model.ts";

eachSharedStore(idleCases, ["sqlite", "redis", "cluster"]);

describe("on Redis", () => {
  const chat = workflow({ id: "chat", input: z.string(), prompt: (text) => text });

  async function streaming(server) {
    const [paced, clock] = [pacedModel(), manualClock()];
    const seen = observed(storeOn(server.url));
    const [writer, reader] = [storeOn(server.url), seen.store].map((store) =>
      createHarness({ workflows: [chat], model: paced.model, store, clock }),
    );
    const { runId } = await writer.start(chat, "Hello", { stream: true });
    const call = await paced.call();
    const texts: string[] = [];
    const reading = (async () => {
      for await (const item of reader.stream(runId)) if (item.type === "text") texts.push(item.text);
    })();
    onTestFinished(async () => {
      await reader.cancel(runId);
      await reading;
      await writer.cancel(runId);
    });
    return { call, clock, seen, texts };
  }

  test("a user who is allowed no channels can write, and its readers poll", async () => {
    const server = await serverWith();
    await server.call("ACL", "SETUSER", "default", "resetchannels");
    const { call, clock, seen, texts } = await streaming(server);
    call.say("Hi");
    await until("the text", () => clock.advance(500).then(() => texts.length > 0));
    expect([texts, seen.live.size]).toEqual([["Hi"], 0]);
  });

  test("text that was written while the subscription was down arrives once it is back", async () => {
    const server = await serverWith();
    const { call, seen, texts } = await streaming(server);
    await until("the watch", async () => seen.live.has("text"));
    await server.call("CLIENT", "KILL", "TYPE", "pubsub");
    await until("its loss", async () => !seen.live.has("text"));
    call.say("Hi");
    await until("the text", async () => texts.length > 0 && seen.live.has("text"));
    call.say("!");
    await until("more text", async () => texts.length > 1);
    expect(texts).toEqual(["Hi", "!"]);
  });

  test("a reader that is dropped without being ended gives up its watches, and has them again if it goes on", async () => {
    const { url } = await serverWith();
    const [paced, clock, seen] = [pacedModel(), manualClock(), observed(storeOn(url))];
    const [writer, reader] = [storeOn(url), seen.store].map((store) =>
      createHarness({ workflows: [chat], model: paced.model, store, clock }),
    );
    const { runId } = await writer.start(chat, "Hello", { stream: true });
    const call = await paced.call();
    const items = reader.stream(runId);
    async function nextText(): Promise<string> {
      const { value } = await items.next();
      return value?.type === "text" ? value.text : nextText();
    }
    for (const text of ["Hi", "!"]) {
      const next = nextText();
      await until("the watch", async () => seen.live.has("text"));
      call.say(text);
      expect(await next).toBe(text);
      if (text === "Hi") await until("the watch's end", async () => seen.live.size === 0, 10_000);
    }
    await writer.cancel(runId);
  });

  test("the renewals of many runs share a script for each shard", async () => {
    const server = await serverWith();
    const [paced, clock] = [pacedModel(), manualClock()];
    const seen = observed(storeOn(server.url));
    const harness = createHarness({ workflows: [chat], model: paced.model, store: seen.store, clock });
    const runs = Array.from({ length: 60 }, () => harness.run(chat, "Hello", { stream: true }));
    await paced.call(59);
    await server.call("CONFIG", "RESETSTAT");
    await clock.advance(1_000);
    await until("the renewals", async () => seen.answered.swapLease === 60);
    const scripts = [...(await server.call("INFO", "commandstats")).matchAll(/cmdstat_eval\w*:calls=(\d+)/g)];
    expect(scripts.reduce((sum, [, calls]) => sum + Number(calls), 0)).toBeLessThanOrEqual(16);
    for (const { runId } of await seen.store.due(2 * clock.now(), { limit: 60 })) await harness.cancel(runId);
    await Promise.all(runs);
  });
});
