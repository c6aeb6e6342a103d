import { reply, type Script, scriptedModel } from "pawl/testing";
import type { Message } from "./chat-client.ts";
import { site } from "./site.ts";

export const user = (id: string, text: string): Message => ({ id, role: "user", parts: [{ type: "text", text }] });

/** Calls each tool that the user's last message names, and then reports. */
const attentive: Script = ({ prompt }) => {
  const last = JSON.stringify(prompt.at(-1));
  const named = [...last.matchAll(/please (\w+)(?: (A\d+))?/g)];
  if (named.length > 0)
    return reply.calls(...named.map(([, name, order = "A1"]): [string, unknown] => [name!, { order }]));
  return last.includes("internal-ledger") ? "All done." : "Hello there.";
};

/** The site, for chats of several turns. Its one question is asked of a last message that is "vague". */
export async function desk(options: Parameters<typeof site>[0] = {}) {
  const model = scriptedModel(attentive);
  const order = (said: unknown, { answers }: any) =>
    !/vague/.test(JSON.stringify(Array.isArray(said) ? said.at(-1) : said)) || answers.length > 0 || "Which order?";
  const shop = await site({
    ...options,
    workflow: { requires: { order }, ...options.workflow },
    harness: { model, ...options.harness },
  });
  async function managerApproves() {
    const [{ id, digest, runId }] = (await shop.send("manager", "/approvals")).body.approvals;
    await shop.send("manager", `/approvals/${id}/decision`, { digest, decision: "approve" });
    await shop.harness.wait(runId);
  }
  return { ...shop, model, managerApproves };
}
