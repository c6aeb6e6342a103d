import { assertWithinLimits } from "../contract/encoding.ts";
import { stringify } from "../contract/json.ts";
import { MAX_NESTING } from "../contract/limits.ts";
import { Problem } from "./problems.ts";

/** A page on another site can post a form or plain text with the user's cookies, but not this type. */
export function isJsonType(contentType: string | undefined): boolean {
  return /^application\/json\s*(;|$)/i.test(contentType ?? "");
}

/** An empty body stands for an empty object. */
export async function readJson(request: Request): Promise<unknown> {
  let body: unknown;
  try {
    body = JSON.parse(new TextDecoder("utf-8", { fatal: true }).decode(await request.arrayBuffer()) || "{}");
  } catch {
    throw new Problem("invalid_json", "Send one complete JSON value, in UTF-8.");
  }
  try {
    assertWithinLimits(body);
  } catch {
    throw new Problem("too_deep", `The limit is ${MAX_NESTING} levels.`);
  }
  return body;
}

export function json(value: unknown, status = 200, headers?: Record<string, string>): Response {
  return new Response(stringify(value), { status, headers: { "content-type": "application/json", ...headers } });
}
