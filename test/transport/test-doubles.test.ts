import { generateText, streamText } from "ai";
import { expect, test } from "vitest";
import { pause } from "../../base/clock.ts";
import { manualClock } from "../../integrations/testing/manual-clock.ts";
import { reply, scriptedModel } from "../../integrations/testing/scripted-model.ts";
import { call, TOOLS } from "./call.ts";

test("the AI SDK itself takes a scripted model", async () => {
  const model: any = scriptedModel(["One", "Two words"]);
  expect((await generateText({ model, prompt: "Hi" })).text).toBe("One");
  expect(await streamText({ model, prompt: "Hi" }).text).toBe("Two words");
});

test("a script that runs out says so", async () => {
  expect((await call(scriptedModel([]))).failure.message).toContain("The scripted model has no step for call 1.");
});

test("a function sees each call, and string arguments go out raw", async () => {
  const model = scriptedModel(({ text, tools }, index) => reply.call(tools[index].name, text), { record: false });
  const { content } = (await call(model, { tools: TOOLS })).reply;
  expect(content).toMatchObject([{ toolName: "refund", input: "Hello there" }]);
  expect(model.calls).toEqual([]);
});

test("the clock fires timers in order and at their time, those set on the way included", async () => {
  const clock = manualClock(0);
  const fired: number[] = [];
  const note = () => void fired.push(clock.now());
  clock.after(3_000, note);
  clock.after(500, note)();
  clock.after(9_000, note);
  void pause(clock, 1_000).then(() => setImmediate(() => clock.after(1_000, note)));
  await clock.advance({ seconds: 5 });
  expect([fired, clock.now(), clock.nextAtMs(), clock.pending()]).toEqual([[2_000, 3_000], 5_000, 9_000, 1]);
  await expect(clock.advance({ weeks: 1 } as never)).rejects.toThrow(/days, hours/);
});
