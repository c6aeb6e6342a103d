import type { Awaitable } from "../../base/awaitable.ts";
import { shortHash } from "../../base/digest.ts";
import { listGuards, markOf, type NamedGuard } from "../../base/named-guards.ts";
import { describeDefects } from "../../base/schemas/schema.ts";
import type { CheckResult } from "../../run/checks.ts";
import type { ProposedCall } from "../../run/events.ts";
import type { DenialCode } from "../../run/reasons.ts";
import type { Ref } from "../../run/record.ts";
import { encodeParsed } from "../../run/stored/parsed-value.ts";
import { type Guardrail, personalDataGuardrail } from "../../tools/guardrails.ts";
import type { RegisteredTool } from "../../tools/registry.ts";
import type { Execution } from "../execution.ts";
import { infoOf } from "../scope.ts";
import { ask, errorText, within } from "../user-code.ts";

// The near side of dispatch. Every call of every kind of tool comes through `vet`, before anyone is asked about it.

export interface Vetted {
  args?: Ref;
  denial?: DenialCode;
  detail?: Ref;
  /** The guardrails that were asked. If one blocked the call, it comes first. */
  checks?: CheckResult[];
  /** The guardrail that blocked it threw or hung. */
  unanswered?: boolean;
}

function guardrailsOf({ services, definition }: Execution): NamedGuard<Guardrail>[] {
  return [
    { code: "personal_data", test: personalDataGuardrail(services.detectors) },
    ...listGuards(services.guardrails.before),
    ...listGuards(definition.options.guardrails?.before),
  ];
}

/** What an approval binds to besides the arguments: the tool's definition, and the rules that cleared the call. */
export function callPolicyOf(execution: Execution, tool: RegisteredTool): string {
  return shortHash(JSON.stringify([tool.identity, guardrailsOf(execution).map(markOf).sort()]));
}

async function parseArguments(
  execution: Execution,
  tool: RegisteredTool,
  { input, flaw }: ProposedCall,
): Promise<Vetted> {
  const invalid = (why: string): Vetted => ({ denial: "invalid_call", detail: execution.payloads.put(why) });
  if (flaw !== undefined) return { denial: "invalid_call", detail: flaw };
  const source = tool.restore(await execution.payloads.get(input));
  try {
    const parsed = await within(execution, () => tool.parse(source));
    return parsed.ok
      ? { args: execution.payloads.putText(encodeParsed(parsed.value, source)) }
      : invalid(describeDefects(parsed.defects, "arguments"));
  } catch (error) {
    return invalid(errorText(execution.services, error));
  }
}

export function readArgs(execution: Execution, tool: RegisteredTool, args: Ref): Awaitable<unknown> {
  return execution.payloads.getParsed(args, (source) => within(execution, () => tool.parse(source)));
}

/** Whether the payloads are still what their refs say. */
export async function areIntact(execution: Execution, refs: (Ref | undefined)[]): Promise<boolean> {
  await execution.payloads.load(refs);
  return refs.every((ref) => ref === undefined || execution.payloads.has(ref));
}

/** Name, arguments, risk, guardrails. Arguments are parsed once, so that a random default can't differ from the one reviewed. */
export async function vet(execution: Execution, tool: RegisteredTool | undefined, call: ProposedCall): Promise<Vetted> {
  if (!tool) return { denial: "unknown_tool" };
  if (!(await areIntact(execution, [call.args]))) return { args: call.args, denial: "approval_invalidated" };
  const { args, ...refusal } =
    call.args === undefined ? await parseArguments(execution, tool, call) : { args: call.args };
  if (args === undefined) return refusal;

  const { name, risk, thirdParty, allowPersonalData = [] } = tool;
  const checks: CheckResult[] = [];
  for (const { code, test, owner, version } of guardrailsOf(execution)) {
    const guarded = { tool: name, risk, thirdParty, allowPersonalData, args: await readArgs(execution, tool, args) };
    const { status, message, unanswered } = await ask(execution, code, () => test(guarded, infoOf(execution)));
    const result: CheckResult = { code, layer: "admissibility", status, onFail: "reject", owner, version };
    if (status !== "passed")
      return {
        args,
        denial: "guardrail_blocked",
        detail: execution.payloads.put(message),
        checks: [result, ...checks],
        unanswered,
      };
    checks.push(result);
  }
  return { args, checks };
}
