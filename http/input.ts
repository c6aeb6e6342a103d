import { pause, systemClock } from "../contract/clock.ts";
import { PawlError } from "../contract/errors.ts";
import { describeDefects, type Parsed, parse, type Schema } from "../contract/schema.ts";
import type { Workflow } from "../workflow/definition.ts";
import { Problem } from "./problems.ts";

const SCHEMA_TIMEOUT_MS = 30_000;

async function parseInTime(schema: Schema, input: unknown): Promise<Parsed> {
  const done = new AbortController();
  const parsed = await Promise.race([parse(schema, input), pause(systemClock, SCHEMA_TIMEOUT_MS, done.signal)]).finally(
    () => done.abort(),
  );
  if (!parsed) throw new Error(`No answer within ${SCHEMA_TIMEOUT_MS} ms.`);
  return parsed;
}

/** The harness would keep a bad input as a rejected run, and use up its key. A bad request should leave nothing. */
export async function assertInput({ id, definition }: Workflow, input: unknown): Promise<void> {
  const parsed = await parseInTime(definition.options.input, input).catch((cause: unknown) => {
    // As at admission, a fault in the schema says nothing about the request.
    const message = `The input schema of "${id}" threw or hung. No run was created; try again.`;
    throw new PawlError("admission_unavailable", message, { cause });
  });
  if (!parsed.ok) throw new Problem("invalid_input", describeDefects(parsed.defects, "input"));
}
