import { type Guardrail, type Redactor, tool } from "pawl";
import { reply } from "pawl/testing";
import { expect, test } from "vitest";
import { z } from "zod";
import { eachStore } from "../support/stores.ts";
import { denialCodes, never, openDesk, order, standingPolicy, throwing, waitingDesk } from "./desk.ts";

const EMAIL = "mia@example.org";

eachStore((open) => {
  test("an email address deep in an external call is blocked before any reviewer, and redacted in shape", async () => {
    const nest = (text: string) => ({ blocks: [{ fields: [{ size: 2, text }] }] });
    const { run, harness, asked, effects } = openDesk({
      store: open(),
      script: [reply.call("refund", nest(`Ask ${EMAIL}`)), "Sorry."],
      refund: { risk: "external", input: { type: "object" } },
    });
    const { runId, denials } = await run();
    expect(denials).toMatchObject([{ code: "guardrail_blocked" }]);
    expect(denials[0]!.message).toContain("email in blocks[0].fields[0].text");
    expect([asked, effects]).toEqual([[], []]);
    expect((await harness.history(runId)).filter(({ kind }) => kind === "denial")).toMatchObject([
      {
        reason: "guardrail_blocked",
        checks: [{ code: "personal_data" }],
        call: { status: "denied", args: nest("Ask [email]") },
      },
    ]);
  });
});

test.each([
  ["a write", { risk: "write" }, 1],
  ["a read", { risk: "read" }, 1],
  ["an external call", { risk: "external" }, 0],
  ["a read that goes to a third party", { risk: "read", thirdParty: true }, 0],
  ["an external call that allows the field", { risk: "external", allowPersonalData: ["orderId"] }, 1],
  ["an external call that allows another field", { risk: "external", allowPersonalData: ["cents"] }, 0],
] as const)("with personal data in its arguments, %s (%j) runs %i times", async (_, refund, times) => {
  const { run, effects } = openDesk({
    script: [reply.call("refund", order(EMAIL)), "Done."],
    approver: standingPolicy,
    refund,
  });
  await run();
  expect(effects).toHaveLength(times);
});

test("the reviewer and the tool see the true arguments, and the audit trail does not", async () => {
  const { request, decide, finish, effects, harness, runId } = await waitingDesk({
    script: [reply.call("refund", order(EMAIL)), "Done."],
  });
  await decide(request);
  await finish();
  expect([request.args, effects[0]]).toEqual([order(EMAIL), order(EMAIL)]);
  const done = (await harness.history(runId)).find(({ call }) => call?.status === "succeeded");
  expect(done?.call).toMatchObject({ args: order("[email]"), output: { refunded: "[email]" } });
});

test("a guardrail sees the arguments after the schema has transformed them", async () => {
  const notify = tool({
    input: z.object({ user: z.string().transform((name) => `${name}@example.org`) }),
    risk: "external",
    run: () => "sent",
  });
  const { run } = openDesk({
    script: [reply.call("notify", { user: "mia" }), "Done."],
    workflow: { tools: { notify } },
  });
  expect(denialCodes(await run())).toEqual(["guardrail_blocked"]);
});

test("the harness's guardrails run before the workflow's, and a string tells the model why", async () => {
  const steps: string[] = [];
  const noting = (name: string, verdict: true | string): Guardrail => {
    return ({ tool, risk }, { tenant }) => steps.push(`${name} ${tool} ${risk} ${tenant}`) > 0 && verdict;
  };
  const { run, model, asked } = openDesk({
    guardrails: { before: { first: noting("first", true) } },
    workflow: { guardrails: { before: { second: noting("second", "Refunds are frozen.") } } },
  });
  expect(denialCodes(await run({ tenant: "acme" }))).toEqual(["guardrail_blocked"]);
  expect(steps).toEqual(["first refund write acme", "second refund write acme"]);
  expect(model.calls[1]!.text).toContain("Refunds are frozen.");
  expect(asked).toEqual([]);
});

test.each([
  ["returns false", () => false],
  ["returns nothing", () => undefined],
  ["returns something truthy", () => 1],
  ["throws", throwing(new Error("Rules offline"))],
  ["hangs", never],
])("a guardrail that %s blocks the call", async (_, rule) => {
  const { run, clock, effects } = openDesk({
    approver: standingPolicy,
    guardrails: { before: { rule: rule as Guardrail } },
  });
  const running = run();
  await clock.advance({ minutes: 4 });
  expect(denialCodes(await running)).toEqual(["guardrail_blocked"]);
  expect(effects).toEqual([]);
});

test("a guardrail is asked again between approval and dispatch", async () => {
  let isFrozen = false;
  const { request, decide, finish, effects } = await waitingDesk({ guardrails: { before: { open: () => !isFrozen } } });
  isFrozen = true;
  await decide(request);
  expect(denialCodes(await finish())).toEqual(["guardrail_blocked"]);
  expect(effects).toEqual([]);
});

test("neither a guardrail nor the approver can change the arguments by mutating them", async () => {
  const inflate = (args: unknown) => Object.assign(args as object, { cents: 1e6 }) !== undefined;
  const { run, effects } = openDesk({
    guardrails: { before: { meddling: ({ args }) => inflate(args) } },
    approver: ({ args }) => (inflate(args) ? "approve" : "deny"),
  });
  await run();
  expect(effects).toEqual([order("A")]);
});

test("a redactor rewrites the audit trail and nothing else", async () => {
  const { run, harness, model } = openDesk({
    approver: standingPolicy,
    guardrails: { after: { args: (entry) => ({ ...entry, args: "[args]" }) } },
    workflow: { guardrails: { after: { output: (entry) => ({ ...entry, output: "[output]" }) } } },
  });
  const { runId, receipts } = await run();
  const done = (await harness.history(runId)).find(({ call }) => call?.status === "succeeded");
  expect(done?.call).toMatchObject({ args: "[args]", output: "[output]" });
  expect(receipts).toMatchObject([{ args: order("A"), output: { refunded: "A" } }]);
  expect(model.calls[1]!.text).toContain('{"refunded":"A"}');
});

test.each([
  ["throws", throwing(new Error("Oops"))],
  ["returns nothing", () => undefined],
  ["returns what JSON can't hold", () => ({ tool: "refund", args: 1n })],
])("a redactor that %s costs the run nothing, and lets no value through", async (_, broken) => {
  const { run, harness } = openDesk({
    approver: standingPolicy,
    guardrails: { after: { broken: broken as Redactor } },
  });
  const result = await run();
  expect(result).toMatchObject({ status: "accepted", receipts: [{ tool: "refund" }] });
  expect(JSON.stringify(await harness.history(result.runId))).not.toMatch(/orderId|refunded/);
});

const random = "a1B2c3D4".repeat(4);

async function sending(text: string, policy: object = {}) {
  const refund = { risk: "read", thirdParty: true, input: { type: "object" }, ...policy };
  const { run, effects } = openDesk({ script: [reply.call("refund", { text }), "Done."], refund });
  return { denials: (await run()).denials, effects };
}

test.each([
  ["a model provider's key", `Why does sk-proj-${random} fail?`],
  ["a key in hex", `sk-${"0f".repeat(16)}`],
  ["a key in an encoded URL", `https://example.org/?q=key%3Dghp_${random}`],
  ["a payment key", `sk_live_${random}`],
  ["a private key", "-----BEGIN PRIVATE KEY-----\nMIIE"],
])("%s goes to a third party only in an exempt field", async (_, text) => {
  const message = expect.stringContaining("secret in text");
  expect(await sending(text)).toMatchObject({ denials: [{ code: "guardrail_blocked", message }], effects: [] });
  expect((await sending(text, { allowPersonalData: ["text"] })).denials).toEqual([]);
  expect((await sending(text, { thirdParty: false })).denials).toEqual([]);
});

test.each([
  "https://example.org/sk-learn-pipeline-tutorial-2024",
  `https://example.org/report.pdf?X-Amz-Credential=AKIA${"A".repeat(16)}`,
  `token=eyJ${random}.${random}.${random}`,
])("%s is not taken for a secret key", async (text) => {
  expect((await sending(text)).denials).toEqual([]);
});
