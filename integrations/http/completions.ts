import { z } from "zod";
import { parseToken } from "../../run/token.ts";
import type { Completion, CompletionAnswer } from "../../runtime/api/completions.ts";
import { type Delivery, openEndpoint } from "./endpoint.ts";
import { isRunExposed } from "./exposure.ts";
import { Problem, problemSchema, recorded, recordedSchema } from "./problems.ts";

/** The defect is found by a second try, and a schema that reads the outside world may have changed its mind by then. */
const PASSING_DEFECT = "It did not fit, but does now. Send it again.";

/** A hidden run's token gets the answer that a forged one does. */
export async function submitCompletion(
  delivery: Delivery,
  token: string,
  completion: Completion,
): Promise<CompletionAnswer> {
  const { runId } = parseToken(token) ?? {};
  if (runId === undefined || !(await isRunExposed(delivery, runId))) return "not_found";
  return delivery.client.complete(token, completion);
}

/** A sender may echo its token in the output, and a schema may quote that. */
export async function invalidCompletion({ client }: Delivery, token: string, completion: Completion): Promise<Problem> {
  const defect = (await client.defectInCompletion(token, completion)) ?? PASSING_DEFECT;
  return new Problem("invalid_completion", defect.replaceAll(token, "[token]"));
}

// The token is in the body, since servers and proxies log paths.
export const completeCall = openEndpoint({
  id: "completeCall",
  summary: "Give a deferred call its outcome. The token is the only authority that this needs",
  path: "/completions",
  // Loose, since the harness judges all but the token, and only for someone who has it.
  body: z.looseObject({
    token: z.string().describe("What the tool's `run` was given, or what the run's `pending` has."),
    output: z.unknown().optional().describe("The call's result."),
    error: z.string().optional().describe("In place of `output`: why the call surely had no effect."),
  }),
  responses: {
    200: ["The run goes on", recordedSchema],
    404: ["The token is not one of this server's", problemSchema],
    409: ["The call already has an outcome, which stands", problemSchema],
    410: ["The run no longer waits for the call", problemSchema],
    422: ["The completion does not fit, and `detail` says why. The token still works", problemSchema],
  },
  async handle(delivery, { body: { token, ...rest } }) {
    const completion = rest as Completion;
    const answer = await submitCompletion(delivery, token, completion);
    if (answer === "invalid") throw await invalidCompletion(delivery, token, completion);
    return recorded(answer);
  },
});
