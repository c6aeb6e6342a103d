import { stringify } from "../../base/json.ts";
import { MAX_NESTING } from "../../base/limits.ts";
import { inexactNumberIn, isExactIfLarge } from "../../base/numbers.ts";
import { assertWithinLimits } from "../../run/stored/encoding.ts";
import { Problem } from "./problems.ts";

/** A page on another site can post a form or plain text with the user's cookies, but not this type. */
export function isJsonType(contentType: string | undefined): boolean {
  return /^application\/json\s*(;|$)/i.test(contentType ?? "");
}

/** An empty body stands for an empty object. */
export async function readJson(request: Request): Promise<unknown> {
  let text: string;
  let body: unknown;
  try {
    text = new TextDecoder("utf-8", { fatal: true }).decode(await request.arrayBuffer());
    body = JSON.parse(text || "{}");
  } catch {
    throw new Problem("invalid_json", "Send one complete JSON value, in UTF-8.");
  }
  try {
    assertWithinLimits(body);
  } catch {
    throw new Problem("too_deep", `The limit is ${MAX_NESTING} levels.`);
  }
  const inexact = inexactNumberIn(text, isExactIfLarge);
  if (inexact) throw new Problem("invalid_request", inexact);
  return body;
}

export function json(value: unknown, status = 200, headers?: Record<string, string>): Response {
  return new Response(stringify(value), { status, headers: { "content-type": "application/json", ...headers } });
}
