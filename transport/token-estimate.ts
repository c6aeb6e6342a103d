import type { AssistantPart, FileData, ImagePart, ModelRequest } from "../contract/model.ts";

export const BYTES_PER_TOKEN = 4;

interface Allowances {
  bytesPerToken: number;
  request: number;
  /** Role markers and separators, for each message, part and tool. */
  framing: number;
  /** The instructions that a provider adds when a request has tools or a schema. */
  preamble: number;
  /** Chat templates print schemas with indentation. */
  schemaFactor: number;
  /** Providers scale an image down, so its cost has little to do with its size. */
  image: number;
  document: number;
  documentBytesPerToken: number;
}

const FAIR: Allowances = {
  bytesPerToken: BYTES_PER_TOKEN,
  request: 3,
  framing: 2,
  preamble: 30,
  schemaFactor: 1,
  image: 1_000,
  document: 1_500,
  documentBytesPerToken: 50,
};

// No tokeniser makes more than one token of a byte.
const MOST: Allowances = {
  bytesPerToken: 1,
  request: 128,
  framing: 16,
  preamble: 1_024,
  schemaFactor: 2,
  image: 50_000,
  document: 100_000,
  documentBytesPerToken: 1,
};

/** A fair guess, for budgets and for calls whose provider reports no usage. */
export function estimateInputTokens(request: ModelRequest): number {
  return count(request, FAIR);
}

/**
 * The most that a request should cost, for a credit hold. For text this is a true bound. Files get an allowance:
 * 50,000 tokens an image, and 100,000 plus one a byte for any other file, since Pawl can't see behind a URL.
 */
export function boundInputTokens(request: ModelRequest): number {
  return count(request, MOST);
}

function count({ messages, tools = [], responseSchema }: ModelRequest, rates: Allowances): number {
  let tokens = rates.request;
  for (const { content } of messages) {
    tokens += rates.framing;
    if (typeof content === "string") tokens += rates.framing + Buffer.byteLength(content) / rates.bytesPerToken;
    else for (const part of content) tokens += rates.framing + countPart(part, rates);
  }
  const schemas = responseSchema ? [...tools, responseSchema] : tools;
  if (schemas.length > 0) tokens += rates.preamble;
  for (const schema of schemas)
    tokens += rates.framing + (rates.schemaFactor * recurringBytes(schema)) / rates.bytesPerToken;
  return Math.ceil(tokens);
}

function countPart(part: AssistantPart | ImagePart, rates: Allowances): number {
  switch (part.type) {
    case "text":
    case "reasoning":
      // Encrypted reasoning travels in the options, and is billed as input.
      return (Buffer.byteLength(part.text) + jsonBytes(part.providerOptions)) / rates.bytesPerToken;
    case "image":
      return rates.image;
    case "file":
      if (part.mediaType.startsWith("image")) return rates.image;
      return (
        rates.document +
        fileBytes(part.data) / (part.mediaType.startsWith("text") ? rates.bytesPerToken : rates.documentBytesPerToken)
      );
    default:
      return recurringBytes(part) / rates.bytesPerToken;
  }
}

function jsonBytes(value: unknown): number {
  return value === undefined ? 0 : Buffer.byteLength(JSON.stringify(value));
}

const knownBytes = new WeakMap<object, number>();

/** For schemas, and the calls and results of earlier turns. They come again, as the same objects, with each request. */
function recurringBytes(value: object): number {
  let bytes = knownBytes.get(value);
  if (bytes === undefined) knownBytes.set(value, (bytes = jsonBytes(value)));
  return bytes;
}

function fileBytes(data: FileData): number {
  return typeof data === "string" || data instanceof URL ? Buffer.byteLength(String(data)) : data.byteLength;
}

/** The thinking that Anthropic's and Bedrock's packages allow on top of `maxOutputTokens`. */
export function thinkingTokens({ providerOptions }: ModelRequest): number {
  const settings = providerOptions?.anthropic?.thinking ?? providerOptions?.bedrock?.reasoningConfig;
  const { budgetTokens } = (settings ?? {}) as { budgetTokens?: unknown };
  return typeof budgetTokens === "number" ? budgetTokens : 0;
}
