import type { CheckResult } from "../contract/checks.ts";
import { assertWithinLimits } from "../contract/encoding.ts";
import { messageOf } from "../contract/errors.ts";
import { textOf } from "../contract/model.ts";
import { FAILURES } from "../contract/reasons.ts";
import { type Defect, describeDefects, parse } from "../contract/schema.ts";
import { callsOf } from "../contract/turn.ts";
import { withoutThinking } from "../transport/structured-output.ts";
import type { Acceptance } from "../workflow/definition.ts";
import { formFor } from "./acceptance.ts";
import { argsOf } from "./call-reports.ts";
import type { StoredReply } from "./conversation.ts";
import type { Job } from "./job.ts";
import { errorText, within } from "./user-code.ts";

// The invocation and structural layers: is there a well-formed candidate at all?

export interface Finding extends CheckResult {
  message: string;
  /** What was wrong, for the fingerprint. Left out: the whole candidate. */
  offending?: unknown;
}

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

async function conform(job: Job, { output }: Acceptance, source: unknown): Promise<Reading> {
  if (!output) return { candidate: { value: source, source }, findings: [] };
  try {
    const parsed = await within(job, () => parse(output, source));
    if (parsed.ok) return { candidate: { value: parsed.value, source }, findings: [] };
    const offending = parsed.defects.map((defect) => [
      defect.path.map(String),
      defect.message,
      valueAt(source, defect),
    ]);
    return malformed("schema_mismatch", describeDefects(parsed.defects, "The answer"), offending);
  } catch (error) {
    // A transform, such as BigInt, throws on a value that it can't take.
    return malformed("schema_mismatch", errorText(job.services, error), source);
  }
}

export function readReply(job: Job, acceptance: Acceptance, reply: StoredReply): Reading | Promise<Reading> {
  if (reply.refusal !== undefined) return malformed("model_refused");
  const whole = textOf(reply);
  const text = withoutThinking(whole);
  if (text.trim() === "") return malformed("empty_reply");
  const reading = formFor(acceptance)?.read(whole) ?? { ok: true, value: text };
  const unreadable = (message: string): Reading => malformed("invalid_json", message, text);
  if (!reading.ok) return unreadable(reading.problem);
  try {
    assertWithinLimits(reading.value);
  } catch (error) {
    return unreadable(messageOf(error));
  }
  return conform(job, acceptance, reading.value);
}

export function readFallback(job: Job, acceptance: Acceptance, source: unknown): Reading | Promise<Reading> {
  const expected = job.definition.stages.at(-1)?.list ? "list" : "string";
  if (acceptance.output || (expected === "list" ? Array.isArray(source) : typeof source === "string"))
    return conform(job, acceptance, source);
  return malformed("schema_mismatch", `The fallback must return a ${expected}.`);
}

export async function readCalls(job: Job): Promise<Reading> {
  const calls = callsOf(job.context);
  const unfinished = calls.filter(({ status }) => status !== "succeeded");
  if (unfinished.length > 0) {
    const message = unfinished.map(({ tool, denial, status }) => `${tool}: ${denial ?? status}`).join("\n");
    return malformed("calls_incomplete", message);
  }
  const completed = calls.map(async (call) => ({
    tool: call.tool,
    args: await argsOf(job, call),
    output: call.result && (await job.payloads.get(call.result)),
  }));
  const value = await Promise.all(completed);
  return { candidate: { value, source: value }, findings: [] };
}
