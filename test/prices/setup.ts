import type { TokenShares } from "pawl";

/** List prices depend on the day. */
export const CLOCK = { now: () => Date.parse("2026-12-01T12:00:00Z") };

export const SONNET = { provider: "anthropic.messages", model: "claude-sonnet-4-5" };

export const tokens = (inputTokens: number, outputTokens: number, shares: TokenShares = {}) => ({
  inputTokens,
  outputTokens,
  estimated: false,
  ...shares,
});

/** A scripted model under a real one's name. */
export const named = <M extends object>(scripted: M, { provider, model }): M =>
  Object.assign(scripted, { provider, modelId: model });
