import { createOpenAI } from "@ai-sdk/openai";
import type { LanguageModel } from "pawl";
import { reply, type Script, scriptedModel } from "pawl/testing";
import { z } from "zod";
import { dollars } from "./money";

const refunded = z.object({ value: z.object({ orderId: z.string(), cents: z.int() }) });

/** Stands in for a model. It knows one request, such as "Refund $20 of A-100". */
const script: Script = ({ prompt }) => {
  const content = prompt.at(-1)?.content;
  const parts = Array.isArray(content) ? content : [];
  const result = parts.find(({ type }) => type === "tool-result");
  if (result) {
    const made = refunded.safeParse(result.output).data?.value;
    return made ? `I have refunded ${dollars(made.cents)} of order ${made.orderId}.` : "Nothing was refunded.";
  }
  const said = parts.map(({ text }) => text).join(" ");
  const [, amount, orderId] = /^refund \$?(\d+(?:\.\d\d?)?) \w+ (?:order )?([a-z]-\d+)/i.exec(said.trim()) ?? [];
  if (!orderId) return "I am only a script. Try “Refund $20 of A-100”.";
  return reply.call("refund", { orderId: orderId.toUpperCase(), cents: Math.round(Number(amount) * 100) });
};

/** The label is shown on the page, so that nobody takes a script for a model. */
export function chooseModel(): { model: LanguageModel; label: string } {
  const { OPENAI_API_KEY, OPENAI_BASE_URL, OPENAI_MODEL } = process.env;
  if (!OPENAI_API_KEY && !OPENAI_BASE_URL) return { model: scriptedModel(script), label: "scripted" };
  const provider = createOpenAI({ apiKey: OPENAI_API_KEY || "none" });
  const model = provider.chat(OPENAI_MODEL || "gpt-5-mini");
  return { model, label: model.modelId };
}
