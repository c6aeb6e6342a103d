import { chmodSync, readFileSync, statSync, writeFileSync } from "node:fs";
import { expect, onTestFinished, test } from "vitest";
import { speaker } from "../replay/setup.ts";
import { extraWorkflows } from "./fixture.ts";
import { inProcess } from "./in-process.ts";

/** Three stored runs, and a way to change their workflow. */
async function stored() {
  const project = inProcess();
  const change = (options: object) =>
    void extraWorkflows.splice(0, 1, speaker({ instructions: undefined, ...options }));
  onTestFinished(() => void extraWorkflows.pop());
  change({});
  const runIds: string[] = [];
  for (const text of ["one", "two", "three\u001b[2J"])
    runIds.push((await project.pawl("run", "speaker", text, "--json")).json.runId);
  const calls = () => readFileSync(project.path("calls.log"), "utf8").trim().split("\n").length;
  return { ...project, change, runIds, calls };
}

test("the exit code says whether the runs are the same, and the report says what changed", async () => {
  const { pawl, change, runIds, calls } = await stored();
  expect(await pawl("replay")).toMatchObject({ code: 0, stdout: expect.stringContaining("3 runs: 3 same.") });

  change({ checks: (check) => [check.policy("too_long", (text) => text.length < 4 || `Shorten ${text}`)] });
  const { code, stdout } = await pawl(
    "replay",
    "--workflow",
    "speaker",
    "--status",
    "accepted",
    "--since",
    "2020-01-01",
  );
  expect(code).toBe(10);
  expect(stdout).toContain(`changed   speaker  ${runIds[2]}  accepted → rejected (too_long)`);
  expect(stdout).toContain("Newly fails: too_long: Shorten three\\u001b[2J");
  expect(stdout).toMatch(/accepted +3 +2\nrejected +0 +1\n[^]*too_long +1\n[^]*Model calls +3 +3\n/);
  expect((await pawl("replay", "--json")).json).toMatchObject({
    verdicts: { same: 2, changed: 1 },
    differing: [{ runId: runIds[2] }],
  });
  expect(await pawl("replay", runIds[2]!, "--json")).toMatchObject({
    code: 10,
    json: { verdict: "changed", after: { status: "rejected" } },
  });
  expect((await pawl("replay", runIds[0]!, runIds[1]!)).code).toBe(0);
  expect(calls()).toBe(3);
});

test("a model is called only with --live, and only as often as its limit allows", async () => {
  const { pawl, change, runIds, calls } = await stored();
  change({ prompt: (text) => `Say ${text}` });
  const { code, stdout } = await pawl("replay", runIds[0]!);
  expect([code, stdout]).toEqual([11, expect.stringMatching(/- "one"\n +\+ "Say one"[^]*add --live/)]);
  expect(await pawl("replay", "--live")).toMatchObject({ code: 2, stderr: expect.stringContaining("needs a limit") });
  expect(await pawl("replay", "--live", "--max-cost", "1")).toMatchObject({
    code: 2,
    stderr: expect.stringContaining("price"),
  });
  expect(calls()).toBe(3);
  const { json } = await pawl("replay", "--live", "--max-calls", "2", "--json");
  expect([json.verdicts, calls()]).toEqual([{ same: 0, changed: 2, diverged: 1, skipped: 0 }, 5]);
  expect((await pawl("replay", "--live", "--max-tokens", "1")).stdout).toContain("The limit stopped 3 runs.");
});

test("nothing to replay is not a pass", async () => {
  const { pawl, runIds } = await stored();
  expect((await pawl("replay", "--workflow", "speeker")).code).toBe(2);
  expect((await pawl("replay", "run_0")).code).toBe(1);
  expect(await pawl("replay", runIds[0]!, "run_0")).toMatchObject({
    code: 1,
    stdout: expect.stringContaining("There is no run run_0"),
  });
  expect((await pawl("replay", runIds[0]!, "--status", "failed")).code).toBe(2);
});

test("an exported file says what it holds, replaces no file, and replays after its run is gone", async () => {
  const { pawl, path, runIds } = await stored();
  const file = path("run.json");
  expect(await pawl("export", runIds[0]!, "--out", file)).toMatchObject({
    code: 0,
    stderr: expect.stringContaining("unredacted"),
  });
  expect(statSync(file).mode & 0o077).toBe(0);
  expect(await pawl("export", runIds[1]!, "--out", file)).toMatchObject({
    code: 2,
    stderr: expect.stringContaining("exists"),
  });
  expect((await pawl("export", runIds[1]!, "--out", "-")).json.runId).toBe(runIds[1]);

  await pawl("erase", "run", runIds[0]!, "--yes");
  writeFileSync(file, `\ufeff${readFileSync(file, "utf8").replaceAll("\n", "\r\n")}`);
  expect(await pawl("replay", file, "--json")).toMatchObject({ code: 0, json: { runId: runIds[0], verdict: "same" } });
  writeFileSync(file, "{");
  expect(await pawl("replay", "--file", file)).toMatchObject({
    code: 2,
    stderr: expect.stringContaining("is not JSON"),
  });
});

test("a file that was edited or damaged is refused by its name", async () => {
  const { pawl, path, runIds } = await stored();
  const { json } = await pawl("export", runIds[0]!, "--out", "-");
  const withRun = (fields: object) => ({ ...json, runs: { [json.runId]: { ...json.runs[json.runId], ...fields } } });
  const file = path("run.json");
  for (const [content, problem] of [
    [JSON.parse(JSON.stringify(json).replaceAll('\\"one\\"', '\\"[hidden]\\"')), "has been edited"],
    [withRun({ record: "{" }), "has been edited"],
    [withRun({ log: [] }), "is damaged"],
    [{ ...json, payloads: {} }, "is damaged"],
  ]) {
    writeFileSync(file, JSON.stringify(content));
    expect(await pawl("replay", file, runIds[1]!)).toMatchObject({
      code: 2,
      stderr: expect.stringContaining(`${file} ${problem}`),
    });
  }
});

test("an export makes its folder, and a file that it replaces is its owner's alone", async () => {
  const { pawl, path, runIds } = await stored();
  const file = path("test/runs/one.json");
  expect((await pawl("export", runIds[0]!, "--out", file)).code).toBe(0);
  chmodSync(file, 0o644);
  expect((await pawl("export", runIds[0]!, "--out", file, "--force")).code).toBe(0);
  expect(statSync(file).mode & 0o077).toBe(0);
});

test("a folder is not taken for a run's id", async () => {
  const { pawl } = await stored();
  expect(await pawl("replay", "test/cli")).toMatchObject({
    code: 2,
    stderr: expect.stringContaining("test/cli can't be read"),
  });
});
