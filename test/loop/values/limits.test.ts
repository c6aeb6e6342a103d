import { workflow } from "pawl";
import { reply } from "pawl/testing";
import { expect, test } from "vitest";
import { z } from "zod";
import { rig } from "../rig.ts";

const MB = 2 ** 20;
const anything = workflow({ id: "anything", input: z.unknown(), output: z.array(z.unknown()), prompt: () => "Go" });
const nested = (levels: number) => "[".repeat(levels) + "]".repeat(levels);
const refused = (limit: string) => ({
  status: "rejected",
  reason: { code: "invalid_input", message: expect.stringContaining(limit) },
});

test.each([
  ["text", () => "x".repeat(32 * MB + 1)],
  ["text that is larger in bytes than in characters", () => "€".repeat(11 * MB)],
  ["bytes", () => new Uint8Array(32 * MB + 1)],
  ["many small parts", () => Array(33).fill("x".repeat(MB))],
])("an input of %s over 32 MB is rejected, and not stored", async (_, input) => {
  const { run, commits } = rig(anything);
  expect(await run(input())).toMatchObject(refused("32 MB"));
  expect(JSON.stringify(commits).length).toBeLessThan(10_000);
});

test("an input just under 32 MB is taken", async () => {
  expect((await rig(anything, ["[]"]).run("x".repeat(32 * MB - 2))).status).toBe("accepted");
});

test("an input may be 100 levels deep, and no deeper", async () => {
  const { run } = rig(anything, ["[]"]);
  expect((await run(JSON.parse(nested(100)))).status).toBe("accepted");
  for (const levels of [101, 100_000])
    expect(await run(JSON.parse(nested(levels)))).toMatchObject(refused("100 levels"));
});

test("an input that contains itself is rejected", async () => {
  const loop: unknown[] = [];
  loop.push(loop, loop);
  expect(await rig(anything).run(loop)).toMatchObject(refused("contains itself"));
});

test("a reply that is nested too deeply is repaired", async () => {
  const { run, model } = rig(anything, [nested(100_000), "[]"]);
  expect((await run()).status).toBe("accepted");
  expect(model.calls[1]?.text).toContain("100 levels");
});

test("a reply over 32 MB fails the run as the model's fault, with its usage counted", async () => {
  const huge = reply.text("x".repeat(32 * MB + 1), { usage: { outputTokens: 9_000_000 } });
  const result = await rig(anything, [huge]).run();
  expect(result).toMatchObject({
    status: "failed",
    reason: { message: expect.stringContaining("32 MB") },
    usage: { outputTokens: 9_000_000 },
  });
  expect(result).not.toMatchObject({ reason: { code: "user_code_fault" } });
});
