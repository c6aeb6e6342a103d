import { whenReady } from "../contract/awaitable.ts";
import { PawlError } from "../contract/errors.ts";
import type { Fact } from "../contract/events.ts";
import { encodeParsed } from "../contract/parsed-value.ts";
import { describeDefects, type Parsed, parse } from "../contract/schema.ts";
import type { Job } from "./job.ts";
import { infoOf, readAs } from "./reading.ts";
import { errorText, firstObjection, within } from "./user-code.ts";

/** A fault here says nothing about the request, so it must not be remembered as a rejection. */
function unavailable(why: string): PawlError {
  return new PawlError(
    "admission_unavailable",
    `The request could not be checked. ${why} No run was created; try again.`,
  );
}

export async function admission(job: Job): Promise<Fact> {
  const { context, definition, payloads } = job;
  const request = context.run.request && (await payloads.get(context.run.request));
  let parsed: Parsed;
  try {
    parsed = await within(job, () => parse(definition.options.input, request));
  } catch (error) {
    throw unavailable(errorText(job.services, error));
  }
  if (!parsed.ok)
    return {
      type: "request.refused",
      code: "invalid_input",
      detail: payloads.put(describeDefects(parsed.defects, "input")),
    };

  const input = payloads.putText(encodeParsed(parsed.value, request));
  const objection = await firstObjection(job, definition.options.admission, "reject", (guard) =>
    whenReady(readAs(job, input, definition.options.input), (value) => guard(value, infoOf(job))),
  );
  if (objection?.status === "errored") throw unavailable(objection.message);
  return objection ? { type: "request.refused", ...objection.refusal } : { type: "request.admitted", input };
}
