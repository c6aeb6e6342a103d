import { type Json, toJson, withoutGaps } from "../../base/json.ts";
import type { Services } from "../../execution/execution.ts";
import { NEVER, scrub, within } from "../../execution/user-code.ts";
import type { AuditedCall, ControlEvent } from "../../run/control-event.ts";
import type { Ref } from "../../run/record.ts";
import { encodeJson } from "../../run/stored/encoding.ts";
import { measure } from "../../run/stored/measure.ts";
import { display } from "../../run/stored/parsed-value.ts";
import type { Payloads } from "../../run/stored/payloads.ts";
import type { AuditEntry, Redactor } from "../../tools/guardrails.ts";
import { redact } from "../../tools/personal-data/index.ts";
import type { Definition } from "../../workflow/definition.ts";

// The far side of dispatch. Every event comes through `audit` on its way to the log, denied calls included.

/** A longer value gets no copy, so that a history stays quick to read. */
const LONGEST_AUDITED = 8_192;
const LONGEST_NAME = 200;

type Copies = Pick<AuditedCall, "args" | "output">;

interface Auditor {
  services: Services;
  payloads: Payloads;
  definition?: Definition;
}

async function intactText({ payloads }: Auditor, ref: Ref | undefined): Promise<string | undefined> {
  await payloads.load([ref]);
  return ref !== undefined && payloads.has(ref) ? payloads.text(ref) : undefined;
}

function redactedCopy({ detectors }: Services, text: string | undefined): Json | undefined {
  if (text === undefined) return undefined;
  if (text.length > LONGEST_AUDITED) return `[${text.length} characters]`;
  const value = display(text);
  // A short text can stand for a long value, since it names a shared part only once.
  const { leastBytes } = measure(value);
  return leastBytes > LONGEST_AUDITED ? `[${leastBytes} characters]` : redact(value, detectors);
}

/** It may quote the run's text, such as a search query, so the log keeps only a ref to it. */
async function auditProvenance(auditor: Auditor, ref: Ref): Promise<Pick<ControlEvent, "provenance" | "redacted">> {
  const text = await intactText(auditor, ref);
  let provenance: Json;
  try {
    provenance = redactedCopy(auditor.services, text) ?? null;
  } catch {
    provenance = "[withheld]";
  }
  return { provenance, redacted: { provenance: auditor.payloads.putText(encodeJson(provenance)) } };
}

export async function auditCall(auditor: Auditor, call: AuditedCall): Promise<AuditedCall> {
  const { services, definition } = auditor;
  const args = await intactText(auditor, call.refs.args);
  // What a denied call has for a result is a guardrail's message or a reviewer's note, and those stay payloads.
  const output = call.status === "denied" ? undefined : await intactText(auditor, call.refs.result);
  // A model makes up both names.
  const named = { ...call, tool: scrubName(services, call.tool), toolCallId: scrubName(services, call.toolCallId) };
  const redactors = [
    ...Object.values(services.guardrails.after ?? {}),
    ...Object.values(definition?.options.guardrails?.after ?? {}),
  ];
  try {
    // Without its workflow, this process can't know what else that workflow would have hidden.
    if (!definition) return named;
    const entry = await rewritten(services, redactors, {
      tool: call.tool,
      args: redactedCopy(services, args),
      output: redactedCopy(services, output),
    });
    return withCopies(auditor, named, toJson({ args: entry.args, output: entry.output }) as Copies);
  } catch {
    return withCopies(auditor, named, { args: "[withheld]" });
  }
}

async function rewritten(services: Services, redactors: Redactor[], first: AuditEntry): Promise<AuditEntry> {
  let entry = first;
  for (const redactor of redactors) entry = await within({ services, signal: NEVER }, () => redactor(entry));
  return entry;
}

/** The log keeps only their refs. A copy with nothing redacted is the payload that the call already has. */
function withCopies({ payloads }: Auditor, call: AuditedCall, copies: Copies): AuditedCall {
  const keep = (copy: Json | undefined): Ref | undefined =>
    copy === undefined ? undefined : payloads.putText(encodeJson(copy));
  return { ...call, ...copies, redacted: withoutGaps({ args: keep(copies.args), output: keep(copies.output) }) };
}

function scrubName(services: Services, name: string): string {
  return scrub(services, name.slice(0, 2 * LONGEST_NAME)).slice(0, LONGEST_NAME);
}

/** Redacts, in place, each field that holds a user's or a model's text. */
export async function audit(auditor: Auditor, events: ControlEvent[]): Promise<ControlEvent[]> {
  const { services } = auditor;
  for (const event of events) {
    if (event.correlationId !== event.runId) event.correlationId = scrubName(services, event.correlationId);
    if (event.context !== undefined) event.context = scrubName(services, event.context);
    for (const approval of event.approvals ?? []) approval.reviewer &&= scrubName(services, approval.reviewer);
    if (event.transfer) event.transfer.owner = scrubName(services, event.transfer.owner);
    if (event.evidence?.provenance) Object.assign(event, await auditProvenance(auditor, event.evidence.provenance));
    if (event.call) event.call = await auditCall(auditor, event.call);
  }
  return events;
}
