import assert from "node:assert/strict";
import { type ApprovalRequest, createHarness, memoryStore, type Result, tool, workflow } from "../../dist/index.js";
import { model } from "../model.ts";
import * as work from "../workloads.ts";
import { schema } from "./root-schema.ts";

const shared = {
  input: schema.ticket,
  output: schema.answer,
  admission: { empty_ticket: work.isAdmissible },
  routes: {
    billing: { when: work.isBilling, instructions: work.INSTRUCTIONS.billing },
    general: { instructions: work.INSTRUCTIONS.general },
  },
  prompt: work.promptFor,
};
const isForTicket = (answer: work.Answer, { input }: { input: work.Ticket }) =>
  work.isForTicket(answer, input) || work.FEEDBACK;

const w = workflow({ ...shared, id: "w", checks: (check) => [check.constraint("wrong_ticket", isForTicket)] });
const approval = workflow({
  ...shared,
  id: "approval",
  checks: (check) => [check.constraint("wrong_ticket", isForTicket), check.review()],
});
const loop = workflow({
  ...shared,
  id: "loop",
  tools: { lookup: tool({ input: schema.lookup, risk: "read", run: work.lookup }) },
  // With so many tokens no compaction falls due, and the model is sent the whole conversation, as by the peers.
  budget: { modelCalls: work.LONG_LOOP_TURNS + 1, toolCalls: work.LONG_LOOP_TURNS, tokens: 1e9 },
});

export async function storeAt({ store, fsync, address }: work.StoreSetup) {
  if (store === "memory") return memoryStore();
  if (store === "redis")
    return (await import("../../dist/persistence/redis/index.js")).redisStore(address, { allowDataLoss: !fsync });
  if (store === "postgres") {
    const { postgresStore } = await import("../../dist/persistence/postgres/index.js");
    return postgresStore((await import("./postgres-pool.ts")).poolFor(address));
  }
  const { sqliteStore } = await import("../../dist/persistence/sqlite/index.js");
  return sqliteStore(address, fsync ? {} : { fsync: "durable" });
}

function accepted(result: Result<work.Answer>): work.Answer {
  if (result.status !== "accepted")
    throw new Error(`The run was not accepted: ${JSON.stringify({ ...result, messages: undefined })}`);
  return result.value;
}

export async function open(place: work.StoreSetup): Promise<work.Contestant> {
  const inbox = new Map<string, ApprovalRequest>();
  const harness = createHarness({
    workflows: [w, approval, loop],
    store: await storeAt(place),
    model,
    approver(request) {
      inbox.set(request.runId, request);
      return "pending";
    },
  });
  const reviewer = harness.as({ actor: "reviewer", roles: ["approver"] });

  return {
    w: async (ticket) => accepted(await harness.run(w, ticket)),
    async approval(ticket) {
      const { runId, status } = await harness.run(approval, ticket);
      assert.equal(status, "waiting");
      const { id, digest } = inbox.get(runId)!;
      inbox.delete(runId);
      assert.equal(await reviewer.approvals.decide(id, { digest, decision: "approve" }), "recorded");
      return accepted(await harness.wait<work.Answer>(runId));
    },
    loop: async (ticket) => accepted(await harness.run(loop, ticket)),
    close: () => harness.close(),
  };
}
