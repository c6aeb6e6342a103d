import { isUtf8 } from "node:buffer";
import { createReadStream } from "node:fs";
import type { Readable } from "node:stream";
import { messageOf, PawlError } from "../base/errors.ts";
import type { JsonSchema } from "../base/json.ts";
import { MAX_PAYLOAD_BYTES } from "../base/limits.ts";
import { inexactNumberIn, isExactIfLarge } from "../base/numbers.ts";
import { jsonSchemaOf } from "../base/schemas/schema.ts";
import { assertWithinLimits } from "../run/stored/encoding.ts";
import type { Workflow } from "../workflow/definition.ts";
import { usageError } from "./errors.ts";

export const FORMATS = ["json", "text"] as const;
export type Format = (typeof FORMATS)[number];

export const STDIN = "-";
export const sourceName = (path: string): string => (path === STDIN ? "Standard input" : path);

export function tooLarge(what: string): PawlError {
  return new PawlError(
    "limit_exceeded",
    `${what} is larger than ${MAX_PAYLOAD_BYTES / 2 ** 20} MB, the most for one run.`,
  );
}

/** The JSON types that a schema takes. Undefined stands for any. */
function typesOf({ type, anyOf, oneOf }: JsonSchema): unknown[] {
  const options = anyOf ?? oneOf;
  return Array.isArray(options) ? options.flatMap(typesOf) : [type].flat();
}

/** The workflow's schema decides, never the look of the input: "42" is text to a workflow that takes a string. */
export function formatFor({ id, definition }: Workflow, path = ""): Format {
  const types = typesOf(jsonSchemaOf(definition.options.input) ?? {});
  const choose = "Say how to read the input, with --as text or --as json.";
  if (!types.includes("string") && !types.includes(undefined)) return "json";
  if (types.some((type) => type !== "string")) throw usageError(`Workflow "${id}" may take text or JSON. ${choose}`);
  if (/\.jsonl?$/i.test(path)) throw usageError(`Workflow "${id}" takes text, but ${path} is named as JSON. ${choose}`);
  return "text";
}

const FILE_FAULTS: Record<string, string> = { ENOENT: "There is no such file.", EISDIR: "It is a folder." };

export async function* chunksOf(path: string): AsyncGenerator<Buffer> {
  const stream: Readable = path === STDIN ? process.stdin : createReadStream(path);
  try {
    yield* stream;
  } catch (error) {
    const fault = FILE_FAULTS[(error as NodeJS.ErrnoException).code ?? ""] ?? messageOf(error);
    throw usageError(`${sourceName(path)} can't be read. ${fault}`);
  }
}

const utf8 = new TextDecoder();

/** Drops a byte order mark. Another encoding is refused, since a guess would change names and amounts unseen. */
export function decodeText(bytes: Buffer, what: string): string {
  if (bytes.includes(0))
    throw usageError(`${what} holds NUL bytes, as UTF-16 and binary files do. Save it as UTF-8 text.`);
  if (!isUtf8(bytes)) throw usageError(`${what} is not UTF-8 text. Save it as UTF-8.`);
  return utf8.decode(bytes);
}

/** A file's text with plain line ends, and without the blank lines around it. */
export async function readText(path: string): Promise<string> {
  const chunks: Buffer[] = [];
  let size = 0;
  for await (const chunk of chunksOf(path)) {
    if ((size += chunk.length) > MAX_PAYLOAD_BYTES) throw tooLarge(sourceName(path));
    chunks.push(chunk);
  }
  const text = decodeText(Buffer.concat(chunks), sourceName(path)).replace(/\r\n?/g, "\n").trimEnd();
  if (text === "") throw usageError(`${sourceName(path)} is empty, so nothing was run.`);
  return text.slice(text.lastIndexOf("\n", text.search(/\S/)) + 1);
}

/** The parser's complaint on one line, with the line that it is about where there are several. */
function syntaxFault(text: string, error: unknown): string {
  const fault = messageOf(error)
    .replace(/ is not valid JSON$/, "")
    .replaceAll("\n", " ");
  if (!text.includes("\n")) return fault;
  const lineAt = (position: string): number => text.slice(0, Number(position)).split("\n").length;
  return fault.replace(/ in JSON at position (\d+).*/, (_, position: string) => ` on line ${lineAt(position)}`);
}

export function parseJson(text: string, what: string): unknown {
  let value: unknown;
  try {
    value = JSON.parse(text);
  } catch (error) {
    throw usageError(`${what} is not valid JSON: ${syntaxFault(text, error)}`);
  }
  assertWithinLimits(value);
  const inexact = inexactNumberIn(text, isExactIfLarge);
  if (inexact) throw usageError(`${what} can't be used. ${inexact}`);
  return value;
}

export function parseInput(text: string, format: Format, what: string): unknown {
  return format === "text" ? text : parseJson(text, what);
}
