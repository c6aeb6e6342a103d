import { z } from "zod";
import { PawlError } from "../../base/errors.ts";

// Every refusal that the handler can give. A fault's own words never reach the caller: they may name hosts and keys.

const PROBLEMS = {
  invalid_json: [400, "The body is not JSON"],
  invalid_request: [400, "The request is not valid"],
  too_deep: [400, "The body is nested too deeply"],
  unauthenticated: [401, "Log in first"],
  forbidden: [403, "You lack the authority for this"],
  not_found: [404, "There is no such thing, or it is not yours to see"],
  method_not_allowed: [405, "This path does not take that method"],
  already_superseded: [409, "That turn has been replaced"],
  key_conflict: [409, "This idempotency key was used with another input"],
  already_decided: [409, "The request has already been decided"],
  already_completed: [409, "The call already has an outcome"],
  stale: [409, "What you answered is no longer what is asked"],
  not_waiting: [409, "The run is not waiting for this"],
  too_early: [409, "The tool may still be at work"],
  too_late: [409, "The model can no longer be given a message"],
  run_is_live: [409, "A run is doing this now, or waits for its write to be reconciled"],
  expired: [410, "The time for this has passed"],
  erased: [410, "The run's contents have been erased"],
  too_large: [413, "The body is too large"],
  unsupported_media_type: [415, "Send the header Content-Type: application/json"],
  invalid_input: [422, "The input does not match the workflow's schema"],
  invalid_correction: [422, "The correction does not fit, and the request is still open"],
  invalid_completion: [422, "The completion does not fit, and the call still waits"],
  internal: [500, "The server failed"],
  threads_unsupported: [501, "The server's store has no threads"],
  unavailable: [503, "The service is unavailable, so try again later"],
} as const;

export type ProblemCode = keyof typeof PROBLEMS;

export const problemSchema = z.object({
  status: z.int(),
  code: z.enum(Object.keys(PROBLEMS) as ProblemCode[]),
  title: z.string(),
  detail: z.string().optional(),
});

const LONGEST_DETAIL = 2_000;

export class Problem extends Error {
  readonly body: z.infer<typeof problemSchema>;

  constructor(code: ProblemCode, detail?: string) {
    const [status, title] = PROBLEMS[code];
    super(title);
    this.body = { status, code, title, detail: detail?.slice(0, LONGEST_DETAIL) };
  }

  toResponse(headers?: Record<string, string>): Response {
    return new Response(JSON.stringify(this.body), {
      status: this.body.status,
      headers: { "content-type": "application/problem+json", ...headers },
    });
  }
}

function translate(error: unknown): Problem {
  if (error instanceof Problem) return error;
  if (!(error instanceof PawlError)) return new Problem("internal");
  switch (error.code) {
    // These two tell only of what the caller sent.
    case "invalid_argument":
      return new Problem("invalid_request", error.message);
    case "limit_exceeded":
      return new Problem("too_large", error.message);
    case "run_not_found":
      return new Problem("not_found");
    case "forbidden":
    case "key_conflict":
    case "already_superseded":
    case "run_is_live":
    case "threads_unsupported":
      return new Problem(error.code);
    case "payload_erased":
      return new Problem("erased");
    case "record_corrupt":
    case "invalid_definition":
      return new Problem("internal");
    default:
      return new Problem("unavailable");
  }
}

/** What to tell the caller. If the fault is the server's, the host is told all of it. */
export function problemOf(error: unknown, report: (error: unknown) => void): Problem {
  const problem = translate(error);
  if (problem.body.status >= 500 && problem.body.code !== "threads_unsupported") report(error);
  return problem;
}

/** The harness's answer to an intervention, as a response. */
export function recorded(outcome: "recorded" | ProblemCode): Response {
  if (outcome !== "recorded") throw new Problem(outcome);
  return Response.json({ outcome });
}

export const recordedSchema = z.object({ outcome: z.literal("recorded") });
