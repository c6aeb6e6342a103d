import { expect, test, vi } from "vitest";
import { inProcess } from "../cli/in-process.ts";

vi.setConfig({ testTimeout: 300_000 });

test("pawl check says that a workflow passed, and the most that a run can spend", async () => {
  const { code, stdout } = await inProcess().pawl("check", "support", "--calls-per-reply", "1");
  expect(stdout).toMatch(/^support: passed, \d+ states\n/);
  expect(stdout).toMatch(/toolCalls +40 +10 without pawl_recall\n/);
  expect(stdout).toContain("This assumes that nobody steers.");
  expect(code).toBe(0);
});

test("a check that hits a bound exits with 1, and --json reports on every workflow", async () => {
  const { code, json } = await inProcess().pawl("check", "--json", "--max-states", "3");
  expect(json.ok).toBe(false);
  expect(json.reports.map(({ workflow }) => workflow)).toEqual(expect.arrayContaining(["echo", "order", "support"]));
  expect(json.reports[0].incomplete).toContain("more than 3 states");
  expect(code).toBe(1);
});

test("--steers and --in-thread widen the worst case, and nothing is then assumed", async () => {
  const { pawl } = inProcess();
  const [usual] = (await pawl("check", "echo", "--json")).json.reports;
  const [wider] = (await pawl("check", "echo", "--json", "--steers", "--in-thread")).json.reports;
  expect(usual).toMatchObject({ worstCase: { steers: 0, compactions: 0 }, assumes: expect.stringContaining("thread") });
  expect(wider.worstCase).toMatchObject({ steers: 10, compactions: 100 });
  expect(wider.assumes).toBeUndefined();
});

test("an unknown workflow is named", async () => {
  const { code, stderr } = await inProcess().pawl("check", "missing");
  expect(stderr).toContain('"missing"');
  expect(code).not.toBe(0);
});

test("--boundary names each model call that goes round the transport, unless its file is allowed", async () => {
  const { pawl, path, write } = inProcess();
  write("direct.ts", 'import { generateText } from "ai";\n\nawait generateText({ prompt: "Hello" });\n');
  const found = await pawl("check", "--boundary", path("."), "--json");
  expect(found.json).toMatchObject({ ok: false, files: 1 });
  expect(found.json.violations[0].file).toBe("direct.ts");
  expect(found.code).toBe(1);
  expect((await pawl("check", "--boundary", path("."), "--allow", "direct.ts")).code).toBe(0);
});

test("--boundary does not pass a folder with no source", async () => {
  const { pawl, path } = inProcess();
  const { code, stderr } = await pawl("check", "--boundary", path("."));
  expect(stderr).toContain("no source files");
  expect(code).not.toBe(0);
});
