import { memoryStore, workflow } from "pawl";
import { scriptedModel } from "pawl/testing";
import { expect, test } from "vitest";
import { z } from "zod";
import { harnessOf, openPage } from "./page.ts";

const greeter = (more: object) =>
  workflow({ id: "greet", input: z.string(), prompt: (name) => `Greet ${name}.`, ...more });

test("a replay stands beside its original, under each version of the config, and calls no model", async () => {
  const store = memoryStore();
  const model = scriptedModel(() => "Hi, <b>team</b>!");
  const first = greeter({});
  const { runId } = await harnessOf([first], { store, model }).run(first, "the team");
  const reworded = greeter({ version: 2, prompt: (name) => `Welcome ${name}.` });
  const stricter = greeter({
    version: 3,
    checks: (check) => [check.policy("too_casual", (text) => !text.startsWith("Hi") || "Say Hello.")],
  });
  const harness = harnessOf([first, reworded, stricter], { store, model });
  const stored = await store.load(runId);
  const { page, errors, click, sees, region, openRun } = await openPage({ harness });
  await openRun(runId);
  await click("link", "Replay");

  for (const words of ["changed", "too_casual", "Say Hello."]) await sees(words, region("Verdict"));
  await sees("accepted", region("Original"));
  await sees("rejected", region("Replay"));
  for (const side of ["Conversation", "Replayed conversation"]) await sees("Hi, <b>team</b>!", region(side));
  expect(await region("Replayed conversation").locator(".divider + *").innerText()).toContain("too_casual");
  await click("link", "What was sent", region("Replayed conversation"));
  await sees("Greet the team.", region("Messages"));
  await page.keyboard.press("Escape");

  await page.getByLabel("Under").selectOption("2");
  for (const words of ["diverged", "Greet the team.", "Welcome the team."]) await sees(words, region("Verdict"));
  await page.getByLabel("Under").selectOption("1");
  await sees("the same path to the same result", region("Verdict"));
  expect([model.calls.length, await store.load(runId), errors]).toEqual([1, stored, []]);
});

test("a run that can't be replayed says why", async () => {
  const store = memoryStore();
  const gone = greeter({ model: scriptedModel(["Hello."]) });
  const { runId } = await harnessOf([gone], { store }).run(gone, "the team");
  const { page, sees, openRun } = await openPage({ harness: harnessOf([], { store }) });
  await openRun(runId, "?tab=replay");
  await sees('has no workflow "greet"', page.getByRole("alert"));
});
