import type { AuditedCall, ControlEvent } from "../contract/control-event.ts";
import { type Json, toJson } from "../contract/json.ts";
import { display } from "../contract/parsed-value.ts";
import type { Payloads } from "../contract/payloads.ts";
import type { Ref } from "../contract/record.ts";
import type { AuditEntry } from "../tools/guardrails.ts";
import { redact } from "../tools/personal-data/index.ts";
import type { Definition } from "../workflow/definition.ts";
import type { Services } from "./job.ts";
import { scrub } from "./user-code.ts";

// The far side of dispatch. Every event comes through `audit` on its way to the log, denied calls included.

/** A longer value stays in its payload, so that the log stays quick to read. */
const LONGEST_AUDITED = 8_192;
const LONGEST_NAME = 200;

interface Auditor {
  services: Services;
  payloads: Payloads;
  definition?: Definition;
}

async function intactText({ payloads }: Auditor, ref: Ref | undefined): Promise<string | undefined> {
  await payloads.load([ref]);
  return ref !== undefined && payloads.has(ref) ? payloads.text(ref) : undefined;
}

async function auditCall(auditor: Auditor, call: AuditedCall): Promise<AuditedCall> {
  const { services, definition } = auditor;
  const clean = (text: string | undefined): Json | undefined => {
    if (text === undefined) return undefined;
    return text.length > LONGEST_AUDITED ? `[${text.length} characters]` : redact(display(text), services.detectors);
  };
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
    const entry = redactors.reduce<AuditEntry>((current, redactor) => redactor(current), {
      tool: call.tool,
      args: clean(args),
      output: clean(output),
    });
    return { ...named, ...(toJson({ args: entry.args, output: entry.output }) as object) };
  } catch {
    return { ...named, args: "[withheld]" };
  }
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
    if (event.call) event.call = await auditCall(auditor, event.call);
  }
  return events;
}
