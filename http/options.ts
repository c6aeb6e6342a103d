import { z } from "zod";
import type { Awaitable } from "../contract/awaitable.ts";
import { PawlError } from "../contract/errors.ts";
import { MAX_PAYLOAD_BYTES } from "../contract/limits.ts";
import { describeDefects } from "../contract/schema.ts";
import type { Caller } from "../contract/scope.ts";
import { ADMIN_ROLE } from "../runtime/access.ts";
import type { Harness } from "../runtime/harness.ts";
import type { Workflow } from "../workflow/definition.ts";
import type { Detail } from "./views.ts";

export interface Login extends Caller {
  actor: string;
}

export interface HandlerOptions {
  /** Says who is calling, from a cookie or a header. Give nothing for a request with no valid login. */
  authenticate(request: Request): Awaitable<Login | null | undefined>;
  /** The part of the URL's path before Pawl's own, such as "/api/pawl". */
  basePath?: string;
  /** Default: all of the harness's. The others, and their runs and requests, are not found. */
  workflows?: readonly (Workflow | string)[];
  /** How much of a run a caller is shown. Default: "audit" for the role "admin", and "outcome" for the rest. */
  detail?(login: Login): Detail;
  /** Default 1 MiB. */
  maxBodyBytes?: number;
  /** How long a stream stays silent before it sends a comment. Default 15 s. */
  heartbeatMs?: number;
  /** How long a stream, of events or of a chat, lasts before its reader has to reconnect, and so log in again. Default 5 min. */
  maxStreamMs?: number;
  /** Told of the fault behind each 5xx, which the response leaves out. Default: standard error. */
  onError?(error: unknown): void;
}

export type Settings = Required<Omit<HandlerOptions, "workflows">> & {
  /** The newest version of each workflow that is exposed. */
  exposed: Map<string, Workflow>;
  hidesSome: boolean;
};

const callable = z.custom((value) => typeof value === "function", "Give a function");
const timerMs = z
  .int()
  .min(1)
  .max(2 ** 31 - 1);
const optionsSchema = z.strictObject({
  authenticate: callable,
  basePath: z
    .string()
    .regex(/^(\/[\w.~-]+)*\/?$/, 'Give a path such as "/api/pawl"')
    .optional(),
  workflows: z.array(z.union([z.string(), z.object({ id: z.string() })])).optional(),
  detail: callable.optional(),
  maxBodyBytes: z.int().min(1).max(MAX_PAYLOAD_BYTES).optional(),
  heartbeatMs: timerMs.optional(),
  maxStreamMs: timerMs.optional(),
  onError: callable.optional(),
});

function invalid(why: string): PawlError {
  return new PawlError("invalid_definition", `The handler is not valid.\n${why}`);
}

export function settingsOf(harness: Harness, options: HandlerOptions): Settings {
  const { error } = optionsSchema.safeParse(options ?? {});
  if (error) throw invalid(describeDefects(error.issues, "options"));
  const exposed = new Map<string, Workflow>();
  for (const wanted of options.workflows ?? harness.workflows) {
    const id = typeof wanted === "string" ? wanted : wanted.id;
    const newest = harness.workflows.find((workflow) => workflow.id === id);
    if (!newest) throw invalid(`The harness has no workflow "${id}". Register it, or take it out of \`workflows\`.`);
    exposed.set(id, newest);
  }
  const { onError = (fault) => console.error("pawl/http:", fault) } = options;
  return {
    authenticate: options.authenticate,
    basePath: (options.basePath ?? "").replace(/\/$/, ""),
    exposed,
    hidesSome: options.workflows !== undefined,
    detail: options.detail ?? (({ roles }) => (roles?.includes(ADMIN_ROLE) ? "audit" : "outcome")),
    maxBodyBytes: options.maxBodyBytes ?? 2 ** 20,
    heartbeatMs: options.heartbeatMs ?? 15_000,
    maxStreamMs: options.maxStreamMs ?? 300_000,
    // A hook that fails must not fail the response, or the process.
    onError: (fault) => void (async () => onError(fault))().catch(() => {}),
  };
}
