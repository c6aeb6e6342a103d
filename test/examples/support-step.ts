import { createAnthropic } from "@ai-sdk/anthropic";
import { createOpenAI } from "@ai-sdk/openai";
import { createHarness } from "pawl";
import { sqliteStore } from "pawl/sqlite";
import { payments } from "../../examples/support/shop.ts";
import { posts } from "../../examples/support/team-chat.ts";
import { approver, support } from "../../examples/support/workflow.ts";

// Approves what is waiting, takes the one ticket as far as it goes, and prints the result with what this process did.
const [provider, baseURL, path] = process.argv.slice(2);
const connection = { baseURL, apiKey: "test" };
const providerOptions = { openai: { store: false }, anthropic: { thinking: { type: "enabled", budgetTokens: 1_024 } } };
const harness = createHarness({
  workflows: [support],
  store: sqliteStore(path),
  model:
    provider === "openai"
      ? createOpenAI(connection).responses("gpt-5")
      : createAnthropic(connection)("claude-sonnet-4-5"),
  resolve: () => ({ settings: { providerOptions } }),
  approver,
});
for (const { id, digest } of await harness.approvals.list())
  await harness.approvals.decide(id, { digest, decision: "approve", reviewer: { id: "u1", roles: ["manager"] } });
const result = await harness.run(support, "My grinder from order A-2001 is stuck.", { key: "ticket" });
console.log(JSON.stringify({ ...result, payments, posts }));
await harness.close();
