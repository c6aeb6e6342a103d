import { whenReady } from "../base/awaitable.ts";
import { PawlError } from "../base/errors.ts";
import { describeDefects, type Parsed, parse } from "../base/schemas/schema.ts";
import type { Execution } from "../execution/execution.ts";
import { infoOf, inputAt } from "../execution/scope.ts";
import { askGuards, errorText, within } from "../execution/user-code.ts";
import type { Fact } from "../run/events.ts";
import type { Ref } from "../run/record.ts";
import { encodeParsed } from "../run/stored/parsed-value.ts";

/** A fault here says nothing about the request, so it must not be remembered as a rejection. */
function unavailable(why: string): PawlError {
  return new PawlError(
    "admission_unavailable",
    `The request could not be checked. ${why} No run was created; try again.`,
  );
}

async function parseRequest(execution: Execution): Promise<Ref | Fact<"request.refused">> {
  const { context, definition, payloads } = execution;
  const request = context.run.rawInput && (await payloads.get(context.run.rawInput));
  let parsed: Parsed;
  try {
    parsed = await within(execution, () => parse(definition.options.input, request));
  } catch (error) {
    throw unavailable(errorText(execution.services, error));
  }
  if (parsed.ok) return payloads.putText(encodeParsed(parsed.value, request));
  return {
    type: "request.refused",
    code: "invalid_input",
    detail: payloads.put(describeDefects(parsed.defects, "input")),
  };
}

export async function admission(execution: Execution): Promise<Fact> {
  const { context, definition, payloads } = execution;
  // A fork keeps its origin's input, since a schema with a default may give another each time.
  const input = context.input ?? (await parseRequest(execution));
  if (typeof input !== "string") return input;
  const { checks, objection } = await askGuards(execution, definition.options.admission, "reject", (guard) =>
    whenReady(inputAt(execution, input), (value) => guard(value, infoOf(execution))),
  );
  if (objection?.status === "errored") throw unavailable(objection.message);
  if (objection) return { type: "request.refused", ...objection.refusal };
  // A chat's attachments would be stored twice, wherever the schema so much as reorders a field.
  const { chat, rawInput = input } = context.run;
  if (chat && rawInput !== input) payloads.withhold(rawInput);
  return { type: "request.admitted", input, checks };
}
