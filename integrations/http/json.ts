import { stringify } from "../../base/json.ts";
import { MAX_NESTING } from "../../base/limits.ts";
import { inexactNumberIn, isExactIfLarge } from "../../base/numbers.ts";
import { assertWithinLimits } from "../../run/stored/encoding.ts";
import { Problem } from "./problems.ts";

/** A page on another site can post a form or plain text with the user's cookies, but not this type. */
export function isJsonType(contentType: string | undefined): boolean {
  return /^application\/json\s*(;|$)/i.test(contentType ?? "");
}

/**
 * Parsing costs memory for each value, and next to nothing for one long string. What this matches has no quote in it, so
 * it is within one string, or else the parser stops at its first letter.
 */
const FILE = /("url": ?"data:)[^"]+/g;

const notJson = (): Problem => new Problem("invalid_json", "Send one complete JSON value, in UTF-8.");

/** Hono's own limit copies a chunked request, which fails for one of @hono/node-server's unless that patches globals. */
async function textOf({ headers, body }: Request, maxBytes: number): Promise<string> {
  const tooLarge = (): Problem => new Problem("too_large", `The limit is ${maxBytes} bytes.`);
  if (Number(headers.get("content-length")) > maxBytes) throw tooLarge();
  // One buffer that doubles, since a list of chunks of one byte each would take a hundred times their size.
  let bytes = Buffer.alloc(0);
  let size = 0;
  try {
    // Cancelling would close the connection before the refusal is sent.
    for await (const chunk of (body?.values({ preventCancel: true }) ?? []) as AsyncIterable<Uint8Array>) {
      const end = size + chunk.length;
      if (end > maxBytes) throw tooLarge();
      if (end > bytes.length) bytes = Buffer.concat([bytes], Math.min(maxBytes, end * 2));
      bytes.set(chunk, size);
      size = end;
    }
    return new TextDecoder("utf-8", { fatal: true }).decode(bytes.subarray(0, size));
  } catch (error) {
    throw error instanceof Problem ? error : notJson();
  }
}

/** An empty body stands for an empty object. */
export async function readJson(request: Request, maxBytes = Infinity, maxBytesWithFiles = maxBytes): Promise<unknown> {
  const text = await textOf(request, maxBytesWithFiles);
  const withoutFiles = text.replace(FILE, "$1");
  if (Buffer.byteLength(withoutFiles) > maxBytes)
    throw new Problem("too_large", `The limit is ${maxBytes} bytes, apart from files.`);
  let body: unknown;
  try {
    body = JSON.parse(text || "{}");
  } catch {
    throw notJson();
  }
  try {
    assertWithinLimits(body);
  } catch {
    throw new Problem("too_deep", `The limit is ${MAX_NESTING} levels.`);
  }
  const inexact = inexactNumberIn(withoutFiles, isExactIfLarge);
  if (inexact) throw new Problem("invalid_request", inexact);
  return body;
}

export function json(value: unknown, status = 200, headers?: Record<string, string>): Response {
  return new Response(stringify(value), { status, headers: { "content-type": "application/json", ...headers } });
}
