import type { Awaitable } from "../contract/awaitable.ts";
import type { CheckResult } from "../contract/checks.ts";
import { shortHash } from "../contract/digest.ts";
import type { ProposedCall } from "../contract/events.ts";
import { listGuards, markOf, type NamedGuard } from "../contract/guard.ts";
import { encodeParsed } from "../contract/parsed-value.ts";
import type { DenialCode } from "../contract/reasons.ts";
import type { Ref } from "../contract/record.ts";
import { describeDefects } from "../contract/schema.ts";
import { type Guardrail, personalDataGuardrail } from "../tools/guardrails.ts";
import type { RegisteredTool } from "../tools/registry.ts";
import { isObject } from "./conversation.ts";
import type { Job } from "./job.ts";
import { infoOf } from "./reading.ts";
import { ask, errorText, within } from "./user-code.ts";

// The near side of dispatch. Every call of every kind of tool comes through `vet`, before anyone is asked about it.

export interface Vetted {
  args?: Ref;
  denial?: DenialCode;
  detail?: Ref;
  /** The guardrail that blocked it. */
  checks?: CheckResult[];
}

function guardrailsOf({ services, definition }: Job): NamedGuard<Guardrail>[] {
  return [
    { code: "personal_data", test: personalDataGuardrail(services.detectors) },
    ...listGuards(services.guardrails.before),
    ...listGuards(definition.options.guardrails?.before),
  ];
}

/** What an approval binds to besides the arguments: the tool's definition, and the rules that cleared the call. */
export function callPolicyOf(job: Job, tool: RegisteredTool): string {
  return shortHash(JSON.stringify([tool.identity, guardrailsOf(job).map(markOf).sort()]));
}

async function parseArguments(job: Job, tool: RegisteredTool, input: Ref): Promise<Vetted> {
  const invalid = (why: string): Vetted => ({ denial: "invalid_call", detail: job.payloads.put(why) });
  const source = await job.payloads.get(input);
  if (!isObject(source)) return invalid("They must be one complete JSON object.");
  try {
    const parsed = await within(job, () => tool.parse(source));
    return parsed.ok
      ? { args: job.payloads.putText(encodeParsed(parsed.value, source)) }
      : invalid(describeDefects(parsed.defects, "arguments"));
  } catch (error) {
    return invalid(errorText(job.services, error));
  }
}

export function readArgs(job: Job, tool: RegisteredTool, args: Ref): Awaitable<unknown> {
  return job.payloads.getParsed(args, (source) => within(job, () => tool.parse(source)));
}

/** Whether the payloads are still what their refs say. */
export async function areIntact(job: Job, refs: (Ref | undefined)[]): Promise<boolean> {
  await job.payloads.load(refs);
  return refs.every((ref) => ref === undefined || job.payloads.has(ref));
}

/** Name, arguments, risk, guardrails. Arguments are parsed once, so that a random default can't differ from the one reviewed. */
export async function vet(job: Job, tool: RegisteredTool | undefined, call: ProposedCall): Promise<Vetted> {
  if (!tool) return { denial: "unknown_tool" };
  if (!(await areIntact(job, [call.args]))) return { args: call.args, denial: "approval_invalidated" };
  const { args, ...refusal } =
    call.args === undefined ? await parseArguments(job, tool, call.input) : { args: call.args };
  if (args === undefined) return refusal;

  const { name, risk, thirdParty, allowPersonalData = [] } = tool;
  for (const { code, test, owner, version } of guardrailsOf(job)) {
    const guarded = { tool: name, risk, thirdParty, allowPersonalData, args: await readArgs(job, tool, args) };
    const { status, message } = await ask(job, code, () => test(guarded, infoOf(job)));
    if (status === "passed") continue;
    const checks: CheckResult[] = [{ code, layer: "admissibility", status, onFail: "reject", owner, version }];
    return { args, denial: "guardrail_blocked", detail: job.payloads.put(message), checks };
  }
  return { args };
}
