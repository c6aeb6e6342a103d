import { inspect } from "node:util";
import { z } from "zod";
import type { Awaitable } from "../../base/awaitable.ts";
import { PawlError } from "../../base/errors.ts";
import { MAX_PAYLOAD_BYTES } from "../../base/limits.ts";
import { callable, validate } from "../../base/options.ts";
import { ADMIN_ROLE } from "../../run/approval.ts";
import type { Caller } from "../../run/scope.ts";
import type { Harness } from "../../runtime/harness.ts";
import { deadlineSchema } from "../../runtime/shift.ts";
import { redactText } from "../../tools/personal-data/index.ts";
import { withDescendants } from "../../workflow/children.ts";
import type { Workflow } from "../../workflow/definition.ts";
import type { Detail } from "./views.ts";

export interface Login extends Caller {
  actor: string;
}

export interface HandlerOptions {
  /** Says who is calling, from a cookie or a header. Give nothing for a request with no valid login. */
  authenticate(request: Request): Awaitable<Login | null | undefined>;
  /** The part of the URL's path before Pawl's own, such as "/api/pawl". */
  basePath?: string;
  /** Default: all of the harness's. The others, and their runs, child runs and requests, are not found. */
  workflows?: readonly (Workflow | string)[];
  /** How much of a run a caller is shown. Default: "audit" for the role "admin", and "outcome" for the rest. */
  detail?(login: Login): Awaitable<Detail>;
  /** Default 1 MiB. A chat's files don't count. */
  maxBodyBytes?: number;
  /** The limit of a chat's request together with its files. Default 24 MiB, or `maxBodyBytes` if that is more. */
  maxChatBytes?: number;
  /** How long a stream stays silent before it sends a comment. Default 15 s. */
  heartbeatMs?: number;
  /** How long a stream, of events or of a chat, lasts before its reader has to reconnect, and so log in again. Default 5 min. */
  maxStreamMs?: number;
  /**
   * On a serverless host: its function that keeps the process going after the response, such as `after` from Next.js.
   * It is called once for each request, with a promise for the end of the work that the request sets going.
   */
  waitUntil?(work: Promise<void>): void;
  /** With `waitUntil`: how long the host lets a request and that work take. Default 5 min. */
  deadlineMs?: number;
  /** Told of the fault behind each 5xx, which the response leaves out. Default: standard error, redacted. */
  onError?(error: unknown): void;
}

export type Settings = Required<Omit<HandlerOptions, "workflows" | "waitUntil">> & {
  waitUntil: HandlerOptions["waitUntil"];
  /** The newest version of each workflow that is exposed. */
  exposed: Map<string, Workflow>;
  /** Every version of those, and all the workflows that their runs may start. */
  reachable: Workflow[];
  hidesSome: boolean;
};

const timerMs = z
  .int()
  .min(1)
  .max(2 ** 31 - 1);
const optionsSchema = z.strictObject({
  authenticate: callable(),
  basePath: z
    .string()
    .regex(/^(\/[\w.~-]+)*\/?$/, 'Give a path such as "/api/pawl"')
    .optional(),
  workflows: z.array(z.union([z.string(), z.object({ id: z.string() })])).optional(),
  detail: callable().optional(),
  maxBodyBytes: z.int().min(1).max(MAX_PAYLOAD_BYTES).optional(),
  maxChatBytes: z.int().min(1).max(MAX_PAYLOAD_BYTES).optional(),
  heartbeatMs: timerMs.optional(),
  maxStreamMs: timerMs.optional(),
  waitUntil: callable().optional(),
  deadlineMs: deadlineSchema().optional(),
  onError: callable().optional(),
});

const NOT_VALID = "The handler is not valid.";

function invalid(why: string): PawlError {
  return new PawlError("invalid_definition", `${NOT_VALID} ${why}`);
}

/** A fault from `authenticate` or a schema may quote the caller's token or input, and standard error is often kept. */
function logRedacted(fault: unknown): void {
  console.error("pawl/http:", redactText(inspect(fault)));
}

export function settingsOf(harness: Harness, options: HandlerOptions): Settings {
  validate(optionsSchema, options ?? {}, NOT_VALID);
  const exposed = new Map<string, Workflow>();
  for (const wanted of options.workflows ?? harness.workflows) {
    const id = typeof wanted === "string" ? wanted : wanted.id;
    const newest = harness.workflows.find((workflow) => workflow.id === id);
    if (!newest) throw invalid(`The harness has no workflow "${id}". Register it, or take it out of \`workflows\`.`);
    exposed.set(id, newest);
  }
  const {
    onError = logRedacted,
    maxBodyBytes = 2 ** 20,
    maxStreamMs = 300_000,
    waitUntil,
    deadlineMs = 300_000,
  } = options;
  if (options.deadlineMs !== undefined && !waitUntil) throw invalid("`deadlineMs` needs `waitUntil`.");
  return {
    authenticate: options.authenticate,
    basePath: (options.basePath ?? "").replace(/\/$/, ""),
    exposed,
    reachable: withDescendants(harness.workflows.filter(({ id }) => exposed.has(id))),
    hidesSome: options.workflows !== undefined,
    detail: options.detail ?? (({ roles }) => (roles?.includes(ADMIN_ROLE) ? "audit" : "outcome")),
    maxBodyBytes,
    maxChatBytes: options.maxChatBytes ?? Math.max(maxBodyBytes, 24 * 2 ** 20),
    heartbeatMs: options.heartbeatMs ?? 15_000,
    // A stream that the host cuts off can't tell its reader to come back.
    maxStreamMs: waitUntil ? Math.min(maxStreamMs, 0.95 * deadlineMs) : maxStreamMs,
    waitUntil,
    deadlineMs,
    // A hook that fails must not fail the response, or the process.
    onError: (fault) => void (async () => onError(fault))().catch(() => {}),
  };
}
