import { expect, test } from "vitest";
import { inProcess } from "./in-process.ts";
import { project } from "./project.ts";

test.for([
  ["degrade", 3, "△ degraded", "canned: This is a stock answer."],
  ["transfer", 5, "→ transferred", "To legal"],
  ["reject", 6, "✗ rejected", "Reason: banned"],
  ["fail", 7, "✗ failed", "Reason: no_progress on too_long"],
] as const)("the outcome of %s has exit code %i", async ([input, code, status, detail]) => {
  const ran = await inProcess().pawl("run", "echo", input);
  expect(ran.stdout.startsWith(status)).toBe(true);
  expect(ran).toMatchObject({ code, stdout: expect.stringContaining(detail) });
});

test("a key gives the same run again, for its tenant and actor, and refuses another input", async () => {
  const { pawl, pipe, calls } = inProcess();
  const flags = ["--key", "k", "--tenant", "acme", "--actor", "u1", "--json"];
  const first = await pawl("run", "order", '{"id":7}', ...flags);
  const again = await pipe('\ufeff{ "id": 7 }\r\n\r\n', "run", "order", ...flags);
  const other = await pawl("run", "order", '{"id":8}', ...flags);
  expect([first.code, first.json.value, again.json.runId]).toEqual([0, "order 7", first.json.runId]);
  expect([other.code, other.json.error.code]).toEqual([2, "key_conflict"]);
  expect(calls()).toEqual(["order 7"]);
  expect((await pawl("runs", "--json")).json).toMatchObject([{ tenant: "acme", actor: "u1", status: "accepted" }]);
});

test("what the user's code logs stays out of the JSON", async () => {
  const ran = await project().pipe("noisy\n", "run", "echo", "--json");
  expect([JSON.parse(ran.stdout).value, ran.stderr]).toEqual(["noisy", "a stray log line\n"]);
});

test("a model's control characters are shown, not obeyed", async () => {
  const { stdout } = await inProcess().pawl("run", "echo", "a\u001b[2Jb\u202ec\rd");
  expect(stdout).toContain("  a\\u001b[2Jb\\u202ec\\rd\n");
});

test("a reader that has gone is no crash", async () => {
  const { child, ended } = project().start(["run", "echo", "hello"]);
  child.stdout.destroy();
  expect(await ended).toMatchObject({ code: 0, stderr: "" });
});

test("a run is asked a question, takes one answer, and can't then be cancelled", async () => {
  const { pawl } = inProcess();
  const asked = await pawl("run", "echo", "vague");
  const [, runId] = /pawl --config=\S+ answer (\S+) --question 1/.exec(asked.stdout);
  expect([asked.code, asked.stdout]).toEqual([4, expect.stringContaining("Which order?")]);
  expect(await pawl("answer", runId, "the last", "--question", "2")).toMatchObject({ code: 9 });
  expect((await pawl("answer", runId, "the last", "--question", "1", "--json")).json.status).toBe("accepted");
  expect(await pawl("answer", runId, "the last")).toMatchObject({
    code: 9,
    stderr: expect.stringContaining("already has"),
  });
  expect(await pawl("cancel", runId)).toMatchObject({ code: 9, stderr: expect.stringContaining("as accepted") });
});

test("a waiting run can be cancelled", async () => {
  const { pawl } = inProcess();
  const { runId } = (await pawl("run", "echo", "review", "--json")).json;
  const cancelled = await pawl("cancel", runId, "--note", "Sent twice.");
  expect(cancelled).toMatchObject({ code: 0, stdout: expect.stringMatching(/cancelled[^]*Sent twice\./) });
});
