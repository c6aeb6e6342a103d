import { messageOf } from "../../base/errors.ts";
import { type Defect, describeDefects, parse } from "../../base/schemas/schema.ts";
import { formFor } from "../../execution/acceptance.ts";
import { argsOf } from "../../execution/calls/reports.ts";
import type { Finding } from "../../execution/checks.ts";
import type { Execution } from "../../execution/execution.ts";
import { errorText, within } from "../../execution/user-code.ts";
import { answerOf } from "../../run/conversation/answer.ts";
import type { StoredReply } from "../../run/conversation/replies.ts";
import { FAILURES } from "../../run/reasons.ts";
import { assertWithinLimits } from "../../run/stored/encoding.ts";
import { callsOf } from "../../run/turn.ts";
import type { Acceptance } from "../../workflow/definition.ts";

// The invocation and structural layers: is there a well-formed candidate at all?

/** A candidate with what it was parsed from, or the reason why there is none. */
export interface Reading {
  candidate?: { value: unknown; source: unknown };
  findings: Finding[];
}

/** The checks that every workflow has. */
export const STRUCTURAL_CHECKS = {
  model_refused: { layer: "invocation", onFail: "reject" },
  empty_reply: { layer: "structural", onFail: "regenerate" },
  invalid_json: { layer: "structural", onFail: "repair" },
  schema_mismatch: { layer: "structural", onFail: "repair" },
  unexpected_calls: { layer: "structural", onFail: "repair" },
  leaked_call: { layer: "structural", onFail: "repair" },
  plan_blocked: { layer: "admissibility", onFail: "repair" },
  calls_incomplete: { layer: "completion", onFail: "degrade" },
} as const;

export function malformed(
  code: keyof typeof STRUCTURAL_CHECKS,
  message: string = FAILURES[code],
  offending?: unknown,
): Reading {
  return { findings: [{ code, ...STRUCTURAL_CHECKS[code], status: "failed", message, offending }] };
}

function valueAt(root: unknown, { path }: Defect): unknown {
  return path.reduce<unknown>((value, key) => (value as Record<PropertyKey, unknown> | undefined)?.[key], root);
}

async function conform(execution: Execution, { output }: Acceptance, source: unknown): Promise<Reading> {
  if (!output) return { candidate: { value: source, source }, findings: [] };
  try {
    const parsed = await within(execution, () => parse(output, source));
    if (parsed.ok) return { candidate: { value: parsed.value, source }, findings: [] };
    const offending = parsed.defects.map((defect) => [
      defect.path.map(String),
      defect.message,
      valueAt(source, defect),
    ]);
    return malformed("schema_mismatch", describeDefects(parsed.defects, "The answer"), offending);
  } catch (error) {
    // A transform, such as BigInt, throws on a value that it can't take.
    return malformed("schema_mismatch", errorText(execution.services, error), source);
  }
}

export function readReply(
  execution: Execution,
  acceptance: Acceptance,
  reply: StoredReply,
): Reading | Promise<Reading> {
  if (reply.refusal !== undefined) return malformed("model_refused");
  const text = answerOf(reply);
  if (text.trim() === "") return malformed("empty_reply");
  const reading = formFor(acceptance)?.read(text) ?? { ok: true, value: text };
  const unreadable = (message: string): Reading => malformed("invalid_json", message, text);
  if (!reading.ok) return unreadable(reading.problem);
  try {
    assertWithinLimits(reading.value);
  } catch (error) {
    return unreadable(messageOf(error));
  }
  return conform(execution, acceptance, reading.value);
}

export function readFallback(
  execution: Execution,
  acceptance: Acceptance,
  source: unknown,
): Reading | Promise<Reading> {
  const expected = execution.definition.stages.at(-1)?.list ? "list" : "string";
  if (acceptance.output || (expected === "list" ? Array.isArray(source) : typeof source === "string"))
    return conform(execution, acceptance, source);
  return malformed("schema_mismatch", `The fallback must return a ${expected}.`);
}

export async function readCalls(execution: Execution): Promise<Reading> {
  const calls = callsOf(execution.context);
  const unfinished = calls.filter(({ status }) => status !== "succeeded");
  if (unfinished.length > 0) {
    const message = unfinished.map(({ tool, denial, status }) => `${tool}: ${denial ?? status}`).join("\n");
    return malformed("calls_incomplete", message);
  }
  const completed = calls.map(async (call) => ({
    tool: call.tool,
    args: await argsOf(execution, call),
    output: call.result && (await execution.payloads.get(call.result)),
  }));
  const value = await Promise.all(completed);
  return { candidate: { value, source: value }, findings: [] };
}
