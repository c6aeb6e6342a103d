import { expect, test } from "vitest";
import { inProcess } from "./in-process.ts";

test("the command that `approvals` prints approves what it showed, once, and only with authority", async () => {
  const { pawl } = inProcess();
  const waiting = await pawl("run", "echo", "review this", "--tenant", "acme", "--actor", "u1", "--json");
  expect(waiting.code).toBe(4);
  const { stdout } = await pawl("approvals");
  expect(stdout).toMatch(/risky: An editor has to see it\.\n {2}Candidate\n {4}review this\n/);
  const printed = /pawl (--config=\S+ approve .*) YOUR_ID/.exec(stdout)[1].split(" ");

  const unseen = await pawl(...printed.filter((word) => !word.startsWith("--digest")), "u2");
  expect(unseen).toMatchObject({ code: 2, stderr: expect.stringContaining("--digest") });
  const stale = await pawl(...printed, "u2", "--digest", "-Vcwrong", "--json");
  expect([stale.code, stale.json.error.code]).toEqual([9, "stale"]);
  expect(await pawl(...printed, "u1")).toMatchObject({ code: 9, stderr: expect.stringContaining("other than u1") });

  const approved = await pawl(...printed, "u2", "--json");
  expect([approved.code, approved.json.value]).toEqual([0, "review this"]);
  expect((await pawl(...printed, "u2", "--json")).json.error.code).toBe("already_decided");

  const explained = (await pawl("explain", waiting.json.runId)).stdout;
  expect(explained).toMatch(/Ignored a decision[^]*Accepted\s+✓ banned\s+approved by u2[^]*Ignored a decision/);
});

test("on a terminal the request is shown, and only a yes approves it", async () => {
  const { pawl, type } = inProcess();
  const [id] = (await pawl("run", "echo", "review \u001b[8mthis", "--json")).json.approvalIds;
  const approve = ["approve", id, "--reviewer", "u2", "--role", "editor"];
  for (const typed of ["\n", "no\n", ""])
    expect(await type(typed, ...approve)).toMatchObject({
      code: 9,
      stderr: expect.stringContaining("review \\u001b[8mthis"),
    });
  expect(await type("y\n", ...approve)).toMatchObject({ code: 0, stdout: expect.stringContaining("accepted") });
});

test("a call can be revised, and then needs a new approval, which can be handed over", async () => {
  const { pawl, decision } = await waitingRefund("A1");
  expect((await pawl("revise", ...decision, "--args", '{"order":"B2"}')).code).toBe(4);
  const [{ id, digest, args }] = (await pawl("approvals", "--json")).json;
  expect(args).toEqual({ order: "B2" });
  const handed = await pawl("transfer", id, `--digest=${digest}`, ...decision.slice(2), "--to", "finance");
  expect(handed).toMatchObject({ code: 5, stdout: expect.stringContaining("To finance") });
});

async function waitingRefund(order: string) {
  const { pawl } = inProcess();
  await pawl("run", "support", order);
  const [{ id, digest, runId }] = (await pawl("approvals", "--json")).json;
  return { pawl, runId, decision: [id, `--digest=${digest}`, "--reviewer", "u2", "--role", "manager"] };
}

test("a refused call is denied, and the run is carried on to its end", async () => {
  const { pawl, runId, decision } = await waitingRefund("A1");
  const { json } = await pawl("reject", ...decision, "--note", "Out of warranty.", "--json");
  expect(json).toMatchObject({ status: "accepted", receipts: [], denials: [{ code: "approval_refused" }] });
  expect((await pawl("explain", runId)).stdout).toMatch(/refused by u2\s+│ Out of warranty\.[^]*Tool refund denied/);
});

test("a write with an unknown outcome is reconciled by the command that was printed for it", async () => {
  const { pawl, runId, decision } = await waitingRefund("lost");
  const approved = await pawl("approve", ...decision);
  expect(approved).toMatchObject({ code: 4, stdout: expect.stringContaining("May have happened: refund") });
  const printed = /pawl (--config=\S+ reconcile .*) yes\|no/.exec(approved.stdout)[1].split(" ");
  expect((await pawl(...printed, "no", "--json")).json.error.code).toBe("too_early");
  const { json } = await pawl(...printed, "yes", "--output", '{"refunded":"lost"}', "--json");
  expect(json).toMatchObject({ status: "accepted", receipts: [{ reconciled: true, output: { refunded: "lost" } }] });
  expect((await pawl("explain", runId)).stdout).toMatch(
    /refund called[^]*unknown outcome[^]*Reconciled by an operator/,
  );
});

test("a request shows invisible and look-alike letters by their codes", async () => {
  const { pawl } = inProcess();
  await pawl("run", "support", "p\u0430y\u2060pal");
  expect((await pawl("approvals")).stdout).toContain(String.raw`"p\u0430y\u2060pal"`);
});
