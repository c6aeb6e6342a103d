// The shop's chat. A customer asks for one refund again and again, so that only the thread stands in the way of a repeat.

import { type Harness, tool, workflow } from "pawl";
import { reply, type ScriptedCall } from "pawl/testing";
import { z } from "zod";
import { logEffect } from "./effects.ts";

export interface ChatTurn {
  chat: number;
  turn: number;
  tenant: string;
}

export const ownerOf = (tenant: string) => ({ tenant, actor: "customer" });
export const threadOf = (chat: number): string => `chat-${chat}`;

export function chatWorkflow(effectsDir: string, latency: () => Promise<void>) {
  const payBack = tool({
    input: z.object({ chat: z.int() }),
    risk: "write",
    approval: { role: "manager" },
    timeoutMs: 15_000,
    async run({ chat }, { runId, callId }) {
      await latency();
      logEffect(effectsDir, { kind: "payment", chat, runId, callId });
      await latency();
      return "Payment sent";
    },
  });
  return workflow({
    id: "chat",
    input: z.string(),
    prompt: (text) => text,
    tools: { payBack },
    budget: { replays: 30, takeovers: 30, modelCalls: 60 },
  });
}

/** Keyed, so that a turn can be sent again until someone has acknowledged it. */
export async function sendTurn(harness: Harness, { chat, turn, tenant }: ChatTurn): Promise<string> {
  const text = `Chat ${chat}, turn ${turn}: ${turn % 2 === 0 ? "refund me" : "any news?"}`;
  const options = { ...ownerOf(tenant), thread: threadOf(chat), key: `turn-${turn}` };
  return (await harness.start("chat", text, options)).runId;
}

/** Undefined for a request that is not a chat's. The model does as it is told, whatever the earlier turns say. */
export function chatReply(effectsDir: string, prompt: ScriptedCall["prompt"]) {
  const named = [...JSON.stringify(prompt).matchAll(/Chat (\d+), turn (\d+)/g)];
  if (named.length === 0) return undefined;
  const chat = Number(named[0]![1]);
  logEffect(effectsDir, { kind: "request", chat, turns: named.map(([, , turn]) => Number(turn)) });
  return JSON.stringify(prompt.at(-1)).includes("refund me") ? reply.call("payBack", { chat }) : reply.text("Noted.");
}
