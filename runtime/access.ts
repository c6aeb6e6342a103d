import { z } from "zod";
import { isPending } from "../contract/awaitable.ts";
import { PawlError } from "../contract/errors.ts";
import { lazy } from "../contract/lazy.ts";
import type { RunIdentity } from "../contract/record.ts";
import { describeDefects } from "../contract/schema.ts";
import type { Caller } from "../contract/scope.ts";
import type { Page } from "../contract/store.ts";
import { redactText } from "../tools/personal-data/index.ts";
import type { Core } from "./core.ts";
import { isRunId, Journal } from "./journal.ts";

/** Whose view a call is made in. Undefined is the operator's, which sees everything. */
export type Viewer = Caller | undefined;

export const ADMIN_ROLE = "admin";

export const nameSchema = lazy(() => z.string().min(1).max(500));
export const callerSchema = lazy(() =>
  z.object({
    tenant: nameSchema().optional(),
    actor: nameSchema().optional(),
    roles: z.array(nameSchema()).max(200).optional(),
  }),
);
const viewerSchema = lazy(() => callerSchema().strict());
export const pageSchema = lazy(
  () =>
    z.object({
      limit: z.int().min(1).max(1_000).default(100),
      after: z.string().optional(),
    }) satisfies z.ZodType<Page>,
);

export function checked<T>(schema: z.ZodType<T>, value: unknown, what: string): T {
  // To a schema whose fields are all optional, a promise is a valid object.
  if (isPending(value))
    throw new PawlError("invalid_argument", `${what} can't be a promise, so nothing was done. Add \`await\`.`);
  const { data, error } = schema.safeParse(value);
  if (error)
    throw new PawlError(
      "invalid_argument",
      `${what} can't be used, so nothing was done.\n${redactText(describeDefects(error.issues, what).slice(0, 4_000))}`,
    );
  return data;
}

/** An actor that is named but undefined is most likely a missing login, and must not widen into the tenant's view. */
export function viewerOf(caller: Caller): Caller {
  const viewer = checked(viewerSchema(), caller, "The caller");
  if (viewer.actor === undefined && ("actor" in caller || viewer.tenant === undefined)) {
    throw new PawlError(
      "invalid_argument",
      "The caller has no actor. Give one, or only a tenant for the view of that whole tenant.",
    );
  }
  return viewer;
}

export function seesWholeTenant({ actor, roles }: Caller): boolean {
  return actor === undefined || roles?.includes(ADMIN_ROLE) === true;
}

export function canSee(viewer: Viewer, run: Pick<RunIdentity, "tenant" | "actor">): boolean {
  return !viewer || (viewer.tenant === run.tenant && (seesWholeTenant(viewer) || viewer.actor === run.actor));
}

export function assertAdmin(viewer: Viewer, action: string): void {
  if (viewer && !viewer.roles?.includes(ADMIN_ROLE))
    throw new PawlError("forbidden", `Only the role "${ADMIN_ROLE}" may ${action}.`);
}

export function notFound(runId: string): PawlError {
  const named = isRunId(runId) ? `run ${runId}` : "such run";
  return new PawlError("run_not_found", `There is no ${named}. Check the id, and the store that the harness uses.`);
}

/** A run that the viewer may not see is as good as missing. */
export async function openFor(core: Core, viewer: Viewer, runId: string): Promise<Journal> {
  const journal = await Journal.open(core, runId);
  if (!journal || !canSee(viewer, journal.record.context.run)) throw notFound(runId);
  return journal;
}
