import { expect, test } from "vitest";
import { tokensText } from "../../visualizer/figures.ts";

test.each([
  [0, "0 tokens in, 1 out"],
  [1, "1 token in, 1 out"],
  [1_001, "1,001 tokens in, 1 out"],
])("%d input tokens read as %j", (inputTokens, text) => {
  expect(tokensText({ inputTokens, outputTokens: 1 })).toBe(text);
});
