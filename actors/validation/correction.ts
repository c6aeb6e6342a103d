import { type Change, changesBetween } from "../../base/changes.ts";
import { toJson } from "../../base/json.ts";
import type { Parser } from "../../base/schemas/schema.ts";
import { acceptanceFor } from "../../execution/acceptance.ts";
import { vet } from "../../execution/calls/vetting.ts";
import { runChecks } from "../../execution/checks.ts";
import { configScopeOf, configure } from "../../execution/configuration.ts";
import type { Execution } from "../../execution/execution.ts";
import { parserOf, readAs } from "../../execution/scope.ts";
import { within } from "../../execution/user-code.ts";
import type { Ruling } from "../../run/approval-request.ts";
import { remaining } from "../../run/budget.ts";
import type { Fact } from "../../run/events.ts";
import { DENIALS } from "../../run/reasons.ts";
import type { OpenRequest } from "../../run/record.ts";
import { display, encodeParsed } from "../../run/stored/parsed-value.ts";
import { findTool } from "../../tools/registry.ts";
import { readFallback } from "./candidate.ts";
import { deriveCalls, reviewTerms } from "./review.ts";

// What a reviewer changes is held to what the model's own proposal was held to, before their decision counts.

/** What a ruling's change adds to the decision, or why it can't be taken. */
export type Correction = Pick<Fact<"approval.decided">, "value" | "terms" | "unanswered"> & { defect?: string };

const NO_APPROVALS_LEFT = "It would need a new request, and the run's budget for approvals is spent.";

/**
 * A reviewer is shown a value as it came out of its schema, and a correction goes in again. Where the schema turns
 * dollars into cents, a field that was left alone would be multiplied twice. `converted` has all such fields, and the
 * defect names the first that the reviewer sent back as it was shown.
 */
async function conversionsIn(
  { payloads }: Execution,
  { subject }: OpenRequest,
  given: unknown,
  parse: Parser,
): Promise<{ converted: Change[]; defect?: string }> {
  const shown = toJson(display(await payloads.text(subject)));
  const again = await Promise.resolve()
    .then(() => parse(structuredClone(shown)))
    .catch(() => undefined);
  const converted = again?.ok ? changesBetween(shown, toJson(again.value)) : [];
  const edited = changesBetween(shown, toJson(given)).map(({ path }) => path);
  const isEdited = (field: string): boolean => edited.some((path) => !path || `${field}.`.startsWith(`${path}.`));
  const left = converted.find(({ path }) => !isEdited(path));
  if (!left) return { converted };
  const defect =
    `${left.path || "The value"} was left as it was shown, but the schema would turn ${JSON.stringify(left.from)} ` +
    `into ${JSON.stringify(left.to)}. Give it in the form that the schema takes.`;
  return { converted, defect };
}

async function readArguments(execution: Execution, request: OpenRequest, given: unknown): Promise<Correction> {
  const { payloads } = execution;
  // If the tools can't be had just now, the decision stands: screening vets the arguments before anyone is asked.
  const configuration = await configure(configScopeOf(execution)).catch(() => undefined);
  const tool = configuration && findTool(configuration.tools, request.calls[0]?.tool ?? "");
  if (!tool) return {};
  const { denial, detail, unanswered } = await vet(execution, tool, {
    toolCallId: "",
    tool: tool.name,
    input: payloads.put(given),
  });
  if (denial) return { defect: detail ? await payloads.get<string>(detail) : DENIALS[denial], unanswered };
  const parse: Parser = (source) => within(execution, () => tool.parse(source));
  const { defect } = await conversionsIn(execution, request, given, parse);
  if (defect) return { defect };
  return remaining(execution.context, "approvals") > 0 ? {} : { defect: NO_APPROVALS_LEFT };
}

async function readValue(execution: Execution, request: OpenRequest, given: unknown): Promise<Correction> {
  const { payloads } = execution;
  const acceptance = acceptanceFor(execution);
  const { candidate, findings: flaws } = await readFallback(execution, acceptance, given);
  if (!candidate)
    return { defect: acceptance.output ? flaws[0]?.message : "The value must be of the candidate's kind." };
  const text = encodeParsed(candidate.value, candidate.source);
  if (payloads.refOf(text) === request.subject) return {};
  const { converted, defect } = await conversionsIn(execution, request, given, parserOf(execution, acceptance.output));
  if (defect) return { defect };

  const findings = await runChecks(execution, acceptance.checks, text, acceptance.output);
  const grave = findings.filter(({ status, onFail }) => status !== "passed" && ["reject", "transfer"].includes(onFail));
  if (grave.length > 0)
    return {
      defect: grave.map(({ message }) => message).join("\n"),
      unanswered: grave.every((each) => each.unanswered),
    };

  const value = payloads.putText(text);
  const derived = await deriveCalls(execution, acceptance, () => readAs(execution, value, acceptance.output));
  if (derived?.objections.length)
    return { defect: derived.objections.join("\n"), unanswered: derived.unanswered === derived.objections.length };
  const terms = await reviewTerms(execution, acceptance, value, findings, derived);
  const { role, quorum } = terms.gate;
  // The reviewer has seen neither the calls of a plan that they changed, nor what the schema converts their value to.
  const isSeen = !derived && converted.length === 0;
  const isTheirsToDecide = role === request.gate.role && !quorum && !request.gate.quorum;
  if (isSeen && isTheirsToDecide) return { value };
  return remaining(execution.context, "approvals") > 0 ? { value, terms } : { defect: NO_APPROVALS_LEFT };
}

export async function correctionIn(execution: Execution, request: OpenRequest, ruling: Ruling): Promise<Correction> {
  if (ruling.args !== undefined) return readArguments(execution, request, ruling.args);
  return ruling.value === undefined ? {} : readValue(execution, request, ruling.value);
}
