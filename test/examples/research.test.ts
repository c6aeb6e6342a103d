import { createHarness, memoryStore } from "pawl";
import { manualClock, scriptedModel } from "pawl/testing";
import { expect, onTestFinished, test, vi } from "vitest";
import { openCluster } from "../../examples/research/cluster.ts";
import { purchases } from "../../examples/research/publisher.ts";
import { script } from "../../examples/research/script.ts";
import { webhook } from "../../examples/research/webhook.ts";
import { lead } from "../../examples/research/workflow.ts";
import { runScript, scratchFile } from "./support-processes.ts";

/** The research with both children waiting. */
async function started() {
  purchases.length = 0;
  const cluster = await openCluster();
  vi.stubEnv("CLUSTER_URL", cluster.url);
  const clock = manualClock();
  const model = scriptedModel(script);
  const harness = createHarness({ workflows: [lead], model, store: memoryStore(), approver: () => "pending", clock });
  onTestFinished(async () => {
    vi.unstubAllEnvs();
    cluster.close();
    await harness.close();
  });
  const { runId } = await harness.run(lead, "Should we open a bakery in York?");
  const [{ id, digest }] = await harness.approvals.list({ runId });
  const decide = (decision) =>
    harness.approvals.decide(id, { digest, decision, reviewer: { id: "u1", roles: ["manager"] } });
  const post = async (body: unknown) =>
    (
      await webhook(harness).request("/", {
        method: "POST",
        body: typeof body === "string" ? body : JSON.stringify(body),
      })
    ).status;
  return { harness, clock, runId, decide, post, token: cluster.jobs[0].token };
}

test("main.ts finishes, in a second process, the tree that a killed one began", async () => {
  const output = await runScript("examples/research/main.ts", [], { PAWL_DB: scratchFile("research.db") });
  expect(output).toMatch(/^Model: scripted/);
  const story = output.slice(output.indexOf("Process")).replace(/Process \d+/g, "Process N");
  expect(story.replace(/ +/g, " ").split(/\n+ */)).toEqual([
    "Process N asks: Should we open a bakery in Leeds?",
    "lead waits on approval 1 of 10 model calls",
    "librarian waits on approval 2 of 4 model calls",
    "analyst waits on completion 1 of 3 model calls",
    "Process N is killed. Process N carries on from SQLite.",
    "The forecast is done, and the cluster calls the webhook twice.",
    "200 recorded",
    "200 already_completed",
    "lead waits on approval 1 of 10 model calls",
    "librarian waits on approval 2 of 4 model calls",
    "analyst accepted 2 of 3 model calls",
    'A manager approves buyReport {"title":"Bread in Leeds"} for lead › librarian.',
    "lead accepted 2 of 10 model calls",
    "librarian accepted 3 of 4 model calls",
    "analyst accepted 2 of 3 model calls",
    "Yes. The report says: Leeds has 12 bakeries, and room for 3 more. The forecast says: 310 customers a day.",
    "In all: 7 model calls, 1 job, 1 purchase.",
    "",
  ]);
});

test("the webhook turns away what is malformed or unknown, and the job can still be delivered", async () => {
  const { harness, runId, decide, post, token } = await started();
  const forecast = { customersPerDay: 90 };
  expect(await post("{")).toBe(422);
  expect(await post({ token, forecast: { customersPerDay: "many" } })).toBe(422);
  expect(await post({ token: "another", forecast })).toBe(404);
  expect(await post({ token, forecast })).toBe(200);
  await decide("reject");
  expect(await harness.wait(runId)).toMatchObject({ value: "I can't say yet. The forecast says: 90 customers a day." });
  expect(purchases).toEqual([]);
});

test("a forecast that never comes is given up, and the lead answers with what it has", async () => {
  const { harness, clock, runId, decide, post, token } = await started();
  await decide("approve");
  expect(await harness.wait(runId)).toMatchObject({ on: "completion", pending: [{ tool: "runForecast" }] });
  await clock.advance(2 * 3_600_000);
  expect(await harness.wait(runId)).toMatchObject({
    value: "I can't say yet. The report says: York has 19 bakeries, and room for no more.",
    receipts: [{ tool: "buyReport" }],
  });
  expect(await post({ token, forecast: { customersPerDay: 90 } })).toBe(410);
});
