import { inTime } from "../../base/clock.ts";
import { PawlError } from "../../base/errors.ts";
import { describeDefects, parse } from "../../base/schemas/schema.ts";
import type { Workflow } from "../../workflow/definition.ts";
import { Problem } from "./problems.ts";

const SCHEMA_TIMEOUT_MS = 30_000;

const overdue = (): Error => new Error(`No answer within ${SCHEMA_TIMEOUT_MS} ms.`);

/** The harness would keep a bad input as a rejected run, and use up its key. A bad request should leave nothing. */
export async function assertInput({ id, definition }: Workflow, input: unknown): Promise<void> {
  const parsing = inTime(SCHEMA_TIMEOUT_MS, () => parse(definition.options.input, input), overdue);
  const parsed = await parsing.catch((cause: unknown) => {
    // As at admission, a fault in the schema says nothing about the request.
    const message = `The input schema of "${id}" threw or hung. No run was created; try again.`;
    throw new PawlError("admission_unavailable", message, { cause });
  });
  if (!parsed.ok) throw new Problem("invalid_input", describeDefects(parsed.defects, "input"));
}
