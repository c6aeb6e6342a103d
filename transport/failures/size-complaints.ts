import type { OutputRoom } from "../../base/model.ts";

// Few servers have a code for a prompt or an output limit that is too large, so their words are read.

const INPUT = "(?:prompt|input|messages?|request|conversation|context)";
const TOO_MUCH = "(?:exceed|greater than|longer than|larger than|overflow|too (?:long|large))";

const OVERFLOW = new RegExp(
  [
    // OpenAI, OpenRouter, vLLM and Mistral; xAI; Groq and Cerebras.
    "maximum (?:context|prompt|model|input) length",
    "reduce the length of the (?:messages|prompt|input)",
    // Anthropic, Bedrock, Ollama and Cohere.
    `${INPUT} (?:is |was |entity |body )?too (?:long|large)`,
    "too many (?:input |prompt )?tokens|too many total text bytes",
    // llama.cpp, LM Studio, Together and most others.
    `${TOO_MUCH}.{0,60}context[ _](?:window|length|size|limit)`,
    "context[ _](?:window|length|size|limit).{0,30}(?:exceed|is only|is full|of only)",
    // OpenAI's newer models, Google, Copilot and Kimi.
    `${INPUT} (?:tokens?|length|payload size).{0,40}exceed`,
    `${INPUT}.{0,40}exceed.{0,40}(?:token limit|max(?:imum)? length)`,
    "exceeds the maximum number of tokens|input token count is .{0,40}only supports",
    // TGI; Alibaba.
    "`inputs` (?:must have less than|tokens \\+ `max_new_tokens` must be)",
    "range of input length",
  ].join("|"),
  "i",
);

/** Bedrock throttles with "Too many tokens, please wait". Only these words mean that no wait would help. */
const OVERFLOW_OF_A_RATE = /request too large|maximum context length|(?:prompt|input) is too long/i;

export function saysTooLarge(words: string, isRateLimit: boolean): boolean {
  return (isRateLimit ? OVERFLOW_OF_A_RATE : OVERFLOW).test(words);
}

/** Each captures the size of the window. */
const WINDOWS = [
  /\d+ tokens > (\d+) maximum/gi,
  /(?:context|prompt|model|input)[ _](?:length|window|size|limit)(?: is| of)?(?: only)? \(?(\d+)(?![\d.]| ?\+)/gi,
  /number of tokens allowed \((\d+)|only supports (?:up to )?(\d+)|configured limit of (\d+)/gi,
];
/** A smaller number is no window. */
const LEAST_WINDOW = 1_000;

export function windowIn(words: string): number | undefined {
  const plain = withoutSeparators(words);
  const stated = WINDOWS.flatMap((pattern) => [...plain.matchAll(pattern)]).flatMap((match) =>
    match.slice(1).map(Number),
  );
  // A complaint may give the request's own length in the same words, and that is the larger.
  const windows = stated.filter((tokens) => tokens >= LEAST_WINDOW);
  return windows.length > 0 ? Math.min(...windows) : undefined;
}

const withoutSeparators = (words: string): string => words.replace(/(?<=\d),(?=\d{3}\b)/g, "");

/** Where the prompt and the output limit are too much together, these capture the size of each. */
const SHARED_CONTEXT = [
  /context length is (?:only )?(?<window>\d+).{0,200}?(?:has |\(|at least )(?<input>\d+) (?:input tokens|in the messages|in your prompt|of text input)/is,
  /context limit: (?<input>\d+) \+ \d+ > (?<window>\d+)/i,
  /must be <= (?<window>\d+)\. Given: (?<input>\d+) `inputs`/i,
];

const LIMIT_NAME = /max(?:imum)?[_ ]?(?:(?:output|completion|new)[_ ]?)?tokens|(?:output|completion) tokens/i;
const TOO_HIGH =
  /too (?:large|high|big)|exceed|at most|less than|lower than|greater than|range|between|maximum (?:allowed|value)|limited|<=| > /i;

/** A smaller number in a complaint is a status or a lower bound, and no room for an answer. */
const LEAST_ROOM = 512;
/** Nearly every model can write this much. */
const MODEST_LIMIT = 4_096;

/** The output limit that the provider would take, if it complains of the one that it was sent. */
export function outputRoomIn(words: string, sent: number): OutputRoom | undefined {
  const sizes = SHARED_CONTEXT.map((pattern) => pattern.exec(words)?.groups).find(Boolean);
  if (sizes) {
    const tokens = Number(sizes.window) - Number(sizes.input);
    return tokens >= LEAST_ROOM && tokens < sent ? { tokens, of: "context" } : undefined;
  }
  if (!LIMIT_NAME.test(words) || !TOO_HIGH.test(words)) return undefined;
  const numbers = [...withoutSeparators(words).matchAll(/(?<![\w.-])(\d+)(?![\w-])( \(exclusive)?/g)];
  const stated = numbers.map(([, digits, exclusive]) => Number(digits) - (exclusive ? 1 : 0));
  const lower = stated.filter((tokens) => tokens >= LEAST_ROOM && tokens < sent);
  if (lower.length > 0) return { tokens: Math.max(...lower), of: "model" };
  const isUnstated = sent > MODEST_LIMIT && !stated.some((tokens) => tokens > sent) && !OVERFLOW.test(words);
  return isUnstated ? { tokens: MODEST_LIMIT, of: "context" } : undefined;
}
