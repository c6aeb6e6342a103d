import { type Attachment, attachmentIn, type FileContent } from "../base/files.ts";
import type { AssistantPart, ImagePart, Message, ModelRequest, OutputItem, TokenTally } from "../base/model.ts";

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
  return count(request, FAIR, request.known?.tokens.fair);
}

/**
 * The most that a request should cost, for a credit hold. For text this is a true bound. Files get an allowance:
 * 50,000 tokens an image, and 100,000 plus one a byte for any other file, since Pawl can't see behind a URL.
 */
export function boundInputTokens(request: ModelRequest): number {
  return count(request, MOST, request.known?.tokens.most);
}

/** The tally of `messages`, added to that of the messages before them. */
export function tallyOf(messages: Message[], before: TokenTally = { fair: 0, most: 0 }): TokenTally {
  return { fair: before.fair + countMessages(messages, FAIR), most: before.most + countMessages(messages, MOST) };
}

function countMessages(messages: Message[], rates: Allowances): number {
  let tokens = 0;
  for (const { content } of messages) {
    tokens += rates.framing;
    if (typeof content === "string") tokens += rates.framing + Buffer.byteLength(content) / rates.bytesPerToken;
    else for (const part of content) tokens += rates.framing + countPart(part, rates);
  }
  return tokens;
}

function count(request: ModelRequest, rates: Allowances, ofMessages = countMessages(request.messages, rates)): number {
  const { tools = [], responseSchema } = request;
  let tokens = rates.request + ofMessages;
  const schemas = responseSchema ? [...tools, responseSchema] : tools;
  if (schemas.length > 0) tokens += rates.preamble;
  for (const schema of schemas)
    tokens += rates.framing + (rates.schemaFactor * recurringBytes(schema)) / rates.bytesPerToken;
  return Math.ceil(tokens);
}

function countFile({ data, mediaType }: Attachment, rates: Allowances): number {
  if (mediaType.startsWith("image")) return rates.image;
  const bytesPerToken = mediaType.startsWith("text") ? rates.bytesPerToken : rates.documentBytesPerToken;
  return rates.document + fileBytes(data) / bytesPerToken;
}

function countPart(part: AssistantPart | ImagePart | OutputItem, rates: Allowances): number {
  // Encrypted reasoning travels in the options, and is billed as input.
  if (part.type === "text" || part.type === "reasoning")
    return (Buffer.byteLength(part.text) + jsonBytes(part.providerOptions)) / rates.bytesPerToken;
  if (part.type === "tool-result" && part.output.type === "content") {
    // Some providers are sent each file in a message of its own, behind a label.
    const items = part.output.value.map((item) => 8 * rates.framing + countPart(item, rates));
    return items.reduce((sum, tokens) => sum + tokens, jsonBytes({ ...part, output: undefined }) / rates.bytesPerToken);
  }
  const file = attachmentIn(part);
  return file ? countFile(file, rates) : jsonBytes(part) / rates.bytesPerToken;
}

function jsonBytes(value: unknown): number {
  return value === undefined ? 0 : Buffer.byteLength(JSON.stringify(value));
}

const knownBytes = new WeakMap<object, number>();

/** For schemas, which come again, as the same objects, with each request. */
function recurringBytes(value: object): number {
  let bytes = knownBytes.get(value);
  if (bytes === undefined) knownBytes.set(value, (bytes = jsonBytes(value)));
  return bytes;
}

function fileBytes(content: FileContent): number {
  if (content.type === "text") return Buffer.byteLength(content.text);
  return content.type === "data" ? content.data.length : 0;
}
