import { writeFileSync } from "node:fs";
import { expect, test } from "vitest";
import { BILL, bills, refunds } from "../support/finance.ts";
import { extraWorkflows } from "./fixture.ts";
import { inProcess } from "./in-process.ts";

extraWorkflows.push(refunds, bills);

async function waiting(workflow: string, input: string) {
  const project = inProcess();
  const { pawl } = project;
  await pawl("run", workflow, input);
  const inbox = async () => (await pawl("approvals", "--json")).json;
  const [{ id, digest, runId }] = await inbox();
  const by = (reviewer: string) => [
    id,
    `--digest=${digest}`,
    "--role=manager",
    "--role=editor",
    "--reviewer",
    reviewer,
  ];
  return { ...project, id, runId, inbox, by, explain: async () => (await pawl("explain", runId)).stdout };
}

test("a rule's approval names no reviewer, and a request over the cap says why it is there", async () => {
  const { pawl } = inProcess();
  const { runId } = (await pawl("run", "refunds", "A1 40", "--json")).json;
  const { stdout } = await pawl("explain", runId);
  expect(stdout).toMatch(/A rule decided\s+approved by the tool's rule, with no reviewer\n.*Tool refund called/);
  expect(stdout).toContain("Receipt (approved by rule): refund");
  expect(stdout).not.toContain("standing policy");

  const over = (await pawl("run", "refunds", "A2 40", "--json")).json;
  expect((await pawl("approvals")).stdout).toMatch(/Why a person is asked\n.*would pass the cap/);
  expect((await pawl("explain", over.runId)).stdout).toMatch(/Referred to a person\s+because rule_overridden/);
});

test("a vote leaves the request open and says so, and the last one carries the run on", async () => {
  const { pawl, by, explain } = await waiting("refunds", "A1 9000");
  expect((await pawl("approvals")).stdout).toContain("0 of 2 approvals");
  const standing = "1 of 2 approvals (m1), 1 more needed";
  expect(await pawl("approve", ...by("m1"))).toMatchObject({
    code: 4,
    stdout: expect.stringContaining(`stays open with ${standing}`),
  });
  expect((await pawl("approvals")).stdout).toContain(standing);
  expect((await pawl("runs", "--json")).json).toMatchObject([{ status: "waiting" }]);
  expect(await pawl("approve", ...by("m1"))).toMatchObject({ code: 9, stderr: expect.stringContaining("counts once") });
  expect(await pawl("approve", ...by("m2"))).toMatchObject({
    code: 0,
    stdout: expect.stringContaining("Receipt (approved by m1, m2)"),
  });
  expect(await explain()).toMatch(/Vote counted.*\s+vote 1, by m1[^]*approved by m1 and m2/);
});

test("a vote's JSON is no result of the run", async () => {
  const { pawl, by, id, runId } = await waiting("refunds", "A1 9000");
  const { json } = await pawl("approve", ...by("m1"), "--json");
  expect(json).toEqual({ status: "waiting", runId, stillOpen: { id, quorum: 2, approvedBy: ["m1"] } });
});

test("--set corrects fields by the type that they have, and explain shows each change", async () => {
  const { pawl, by, explain, runId } = await waiting("bills", "scan");
  const { json } = await pawl("approve", ...by("m1"), "--set", "number=1043", "--set", "lines.1.cents=250", "--json");
  expect(json.value).toEqual({ number: "1043", lines: [{ cents: 700 }, { cents: 250 }] });
  expect(await explain()).toMatch(
    /corrected and approved by m1\s+│ number: "1042" → "1043"\s+│ lines.1.cents: 200 → 250/,
  );
  const { changes } = (await pawl("explain", runId, "--json")).json;
  expect(Object.values(changes).flat()).toContainEqual({ path: "lines.1.cents", from: 200, to: 250 });
});

test("a correction that doesn't fit is refused with its defect, and the request stays open", async () => {
  const { pawl, by, inbox } = await waiting("bills", "scan");
  const before = await inbox();
  const refused = [
    [9, "lines", "approve", "--set", "lines.0.cents=1.5"],
    [9, "negative", "approve", "--set", "lines.0.cents=-1"],
    [9, "number", "approve", "--value", "{}"],
    [9, "does not fit", "approve", "--value", "null"],
    [2, 'In place of "cent" it has: cents', "approve", "--set", "lines.0.cent=1"],
    [2, "no field lines.length", "approve", "--set", "lines.length=0"],
    [2, "no field __proto__.a", "approve", "--set", "__proto__.a=1"],
    [2, "not valid JSON", "approve", "--set", "lines.0.cents=seven"],
    [2, "path=value", "approve", "--set", "number"],
    [2, "cannot be used with", "approve", "--set", "number=1", "--value", "{}"],
    [2, "pawl approve", "revise", "--set", "number=1"],
  ] as const;
  for (const [code, words, verb, ...options] of refused)
    expect(await pawl(verb, ...by("m1"), ...options), words).toMatchObject({
      code,
      stderr: expect.stringContaining(words),
    });
  const { json } = await pawl("approve", ...by("m1"), "--set", "lines.0.cents=-1", "--json");
  expect(json.error).toEqual({ code: "invalid", message: "A line is <b>negative</b>." });
  expect(await inbox()).toEqual(before);
});

test("a whole value from a file that is beyond the reviewer's role makes a new request", async () => {
  const { pawl, by, inbox, path, runId, explain } = await waiting("bills", "scan");
  const bill = { ...BILL, lines: [{ cents: 9_000 }] };
  writeFileSync(path("bill.json"), JSON.stringify(bill));
  expect(await pawl("approve", ...by("m1"), "--file", path("bill.json"))).toMatchObject({
    code: 4,
    stdout: expect.stringContaining(`approval of its own, as request ${runId}.2`),
  });
  expect(await inbox()).toMatchObject([{ role: "director", candidate: bill }]);
  expect(await explain()).toMatch(
    / corrected by m1\s+│ lines.0.cents: 700 → 9000\s+│ lines.1: {"cents":200} → \(absent\)/,
  );
});

test("on a terminal a correction of text is shown before it is confirmed, and stays text", async () => {
  const { type, id, explain } = await waiting("echo", "review this");
  const done = await type("y\n", "approve", id, "--reviewer=e1", "--role=editor", "--value", "\u001b[8m42");
  expect(done).toMatchObject({ code: 0, stderr: expect.stringContaining('"review this" → "\\u001b[8m42"') });
  expect(done.stdout + done.stderr + (await explain())).not.toContain("\u001b[8m");
});

test("one argument of a call is corrected, and its quorum is worked out again", async () => {
  const { pawl, by, inbox, explain } = await waiting("refunds", "A1 900");
  expect((await pawl("revise", ...by("m1"), "--set", "cents=-5", "--json")).json.error.code).toBe("invalid");
  expect((await pawl("approve", ...by("m1"), "--set", "cents=5")).stderr).toContain("pawl revise");
  expect((await pawl("revise", ...by("m1"), "--set", "cents=9000")).code).toBe(4);
  expect(await inbox()).toMatchObject([{ args: { order: "A1", cents: 9_000 }, quorum: 2 }]);
  expect(await explain()).toMatch(/corrected by m1\s+│ cents: 900 → 9000/);
});

test("a name is looked up and freed within its tenant, and only when someone is sure", async () => {
  const { pawl, type } = inProcess();
  const refund = async () => (await pawl("run", "refunds", "A1 10", "--tenant=acme", "--json")).json;
  const once = ["once", "refund", "A1", "--tenant=acme"];
  const { runId } = await refund();
  expect((await pawl(...once, "--json")).json).toMatchObject({ runId, status: "succeeded" });
  expect((await pawl("once", "refund", "A1")).stdout).toContain("with no tenant, is not held");

  expect((await pawl(...once, "--free")).code).toBe(2);
  expect(await type("n\n", ...once, "--free")).toMatchObject({ code: 9, stderr: expect.stringContaining(runId) });
  expect((await refund()).denials).toMatchObject([{ code: "duplicate_call" }]);
  expect((await type("y\n", ...once, "--free")).code).toBe(0);
  expect((await pawl(...once, "--free", "--yes", "--json")).json.error.code).toBe("not_found");
  expect((await refund()).receipts).toHaveLength(1);
});

test("a name whose write waits to be reconciled is not freed", async () => {
  const { pawl } = inProcess();
  await pawl("run", "refunds", "lost 10");
  const { code, json } = await pawl("once", "refund", "lost", "--free", "--yes", "--json");
  expect([code, json.error.code]).toEqual([9, "run_is_live"]);
});
