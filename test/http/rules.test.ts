import { expect, test } from "vitest";
import { BILL, bills, refunds } from "../support/finance.ts";
import { LOGINS, site } from "./site.ts";

const logins = { ...LOGINS, second: { ...LOGINS.manager, actor: "second" } };

async function office(handler = {}) {
  const authenticate = (request: Request) => logins[request.headers.get("authorization")];
  const { send, harness } = await site({
    harness: { workflows: [refunds, bills] },
    handler: { authenticate, ...handler },
  });
  const run = async (workflow, input) =>
    (await send("user", `/workflows/${workflow}/runs`, { input, wait: true })).body;
  const inbox = async (login = "manager") => (await send(login, "/approvals")).body.approvals;
  const decide = (login, { id, digest }, ruling = {}) =>
    send(login, `/approvals/${id}/decision`, { digest, decision: "approve", ...ruling });
  return { send, harness, run, inbox, decide };
}

test("a vote is a 202 that says who has approved, and only the last is a 200", async () => {
  const { harness, run, inbox, decide } = await office();
  const { runId } = await run("refunds", "A1 9000");
  const [request] = await inbox();
  const votes = { id: request.id, quorum: 2, approvedBy: ["manager"] };
  expect(await decide("manager", request)).toMatchObject({ status: 202, body: { stillOpen: votes } });
  expect(await inbox("second")).toMatchObject([votes]);
  expect((await decide("manager", request)).body.code).toBe("already_decided");
  const { status, body } = await decide("second", request);
  expect([status, body]).toEqual([200, { outcome: "recorded" }]);
  expect((await harness.wait(runId)).receipts).toMatchObject([{ reviewers: ["manager", "second"] }]);
});

test("a receipt says that a rule approved, and a request says why none did", async () => {
  const { run, inbox } = await office();
  expect((await run("refunds", "A1 40")).receipts).toMatchObject([{ byRule: true }]);
  await run("refunds", "A2 40");
  expect(await inbox()).toMatchObject([{ referrals: [{ code: "over_cap" }] }]);
});

test("a correction that doesn't fit is a 422 with its defect, and one that does is accepted", async () => {
  const { harness, run, inbox, decide } = await office();
  const { runId } = await run("bills", "scan");
  const [request] = await inbox();
  const negative = { value: { ...BILL, lines: [{ cents: -1 }] } };
  expect(await decide("manager", request, negative)).toMatchObject({
    status: 422,
    body: { code: "invalid_correction", detail: "A line is <b>negative</b>." },
  });
  expect((await decide("manager", request, { value: { lines: [] } })).body.detail).toContain("number");
  // Who may not decide learns nothing of the checks.
  for (const login of ["colleague", "outsider"])
    expect((await decide(login, request, negative)).body.detail).toBeUndefined();
  expect(await inbox()).toEqual([request]);

  const value = { ...BILL, number: "1043" };
  expect((await decide("manager", request, { value })).status).toBe(200);
  expect(await harness.wait(runId)).toMatchObject({ status: "accepted", value });
});

test("a correction that another role has to approve is a 202 that names the new request", async () => {
  const { run, inbox, decide } = await office();
  await run("bills", "scan");
  const answer = await decide("manager", (await inbox())[0], { value: { ...BILL, lines: [{ cents: 9_000 }] } });
  const [next] = await inbox("admin");
  expect([answer.status, answer.body.stillOpen, next.role]).toEqual([202, { id: next.id }, "director"]);
});

test("revised arguments that don't fit are a 422 too", async () => {
  const { run, inbox, decide } = await office();
  await run("refunds", "A1 900");
  const [request] = await inbox();
  const { status, body } = await decide("manager", request, { decision: "revise", args: { order: "A1", cents: 0 } });
  expect([status, body.detail]).toEqual([422, expect.stringContaining("cents")]);
  expect(await inbox()).toEqual([request]);
});

const thing = { tool: "refund", name: "A/1" };
const lookUp = `/once?${new URLSearchParams(thing).toString()}`;

test("only an admin of its tenant looks up and frees a name", async () => {
  const { send, run } = await office();
  const { runId } = await run("refunds", "A/1 10");
  const tries = async (login) => [(await send(login, lookUp)).status, (await send(login, "/once/free", thing)).status];
  expect([await tries("manager"), await tries("outsider")]).toEqual([
    [403, 403],
    [404, 404],
  ]);
  expect((await send("admin", lookUp)).body).toMatchObject({ runId, status: "succeeded" });
  expect((await send("admin", "/once/free", thing)).body).toEqual({ outcome: "freed" });
  expect(await tries("admin")).toEqual([404, 404]);
  expect((await run("refunds", "A/1 10")).receipts).toHaveLength(1);

  await run("refunds", "lost 10");
  const live = await send("admin", "/once/free", { ...thing, name: "lost" });
  expect(live).toMatchObject({ status: 409, body: { code: "run_is_live" } });
});

test.each([
  ["hidden", bills, 404],
  ["exposed", refunds, 200],
])("the name of a workflow that is %s, before and after its run is erased", async (_, exposed, status) => {
  const { send, harness } = await office({ workflows: [exposed] });
  const { runId } = await harness.run(refunds, "A/1 10", { tenant: "acme" });
  expect((await send("admin", lookUp)).status).toBe(status);
  await harness.erase(runId);
  expect((await send("admin", "/once/free", thing)).status).toBe(status);
});

test("the configuration has a tool's rules, and OpenAPI the answers to a decision", async () => {
  const { send, harness } = await office();
  const { tools } = (await send("admin", "/workflows/refunds/config")).body;
  const cap = { max: 60, windowMs: 86_400_000, per: "tenant", amount: "(computed)" };
  expect(tools).toMatchObject([{ once: true, approval: { role: "manager", quorum: "(computed)", auto: true, cap } }]);
  // JSON would have dropped a function.
  expect((await harness.resolvedConfig(refunds)).tools).toEqual(tools);

  const { paths } = (await send("user", "/openapi.json")).body;
  const { responses } = paths["/approvals/{requestId}/decision"].post;
  expect(responses).toMatchObject({ 202: {}, 422: { content: { "application/problem+json": {} } } });
  expect(paths["/once"].get.parameters).toMatchObject([{ required: true }, { name: "name", required: true }]);
});
