import { type Clock, systemClock } from "../base/clock.ts";
import type { LanguageModel, ModelFailureCode, ModelRequest } from "../base/model.ts";
import { callModel } from "./transport.ts";

export interface ConnectionTestOptions {
  /** 15 seconds by default. */
  timeoutMs?: number;
  signal?: AbortSignal;
  clock?: Clock;
}

export type ConnectionTest =
  | { ok: true; latencyMs: number; provider: string; model: string }
  | { ok: false; code: ModelFailureCode; message: string };

// 16 tokens is the least that OpenAI's Responses API takes.
const PROBE: ModelRequest = { messages: [{ role: "user", content: "Say OK." }], maxOutputTokens: 16 };

/** Tries a model's address, credential and name with one tiny request. It belongs to no run, and is never metered. */
export async function testConnection(
  model: LanguageModel,
  options: ConnectionTestOptions = {},
): Promise<ConnectionTest> {
  const { timeoutMs = 15_000, signal, clock = systemClock } = options;
  if (model?.specificationVersion !== "v3" && model?.specificationVersion !== "v4") {
    const message = 'This is not an AI SDK language model of spec v3 or v4. Pass an object such as openai("gpt-5").';
    return { ok: false, code: "provider_rejected", message };
  }
  const startedAtMs = clock.now();
  const outcome = await callModel(model, PROBE, { clock, timeoutMs, attempts: 1, signal });
  // A reasoning model spends so few tokens before its first word, and has shown by then that it can be reached.
  if (outcome.ok || outcome.failure.code === "reply_cut_off") {
    return { ok: true, latencyMs: clock.now() - startedAtMs, provider: model.provider, model: model.modelId };
  }
  return { ok: false, code: outcome.failure.code, message: outcome.failure.message };
}
