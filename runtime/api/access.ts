import { z } from "zod";
import { PawlError } from "../../base/errors.ts";
import { lazy } from "../../base/lazy.ts";
import { validate } from "../../base/options.ts";
import { bounded } from "../../base/schemas/bounded-schema.ts";
import type { Page } from "../../persistence/ports/store.ts";
import { ADMIN_ROLE } from "../../run/approval.ts";
import type { RunIdentity } from "../../run/record.ts";
import type { Caller } from "../../run/scope.ts";
import { redactText } from "../../tools/personal-data/index.ts";
import { isRunId, WorkingCopy } from "../driver/working-copy.ts";
import type { Environment } from "../environment.ts";
import { LARGEST_PAGE } from "./scanning.ts";

/** Whose view a call is made in. Undefined is the operator's, which sees everything. */
export type Viewer = Caller | undefined;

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
      limit: z.int().min(1).max(LARGEST_PAGE).default(100),
      after: z.string().optional(),
    }) satisfies z.ZodType<Page>,
);

// These arguments may come from a request, so the error's text is bounded and redacted.
const REFUSAL = { code: "invalid_argument", redact: (text: string) => redactText(text.slice(0, 4_000)) } as const;

/** `validate`, for an argument of one of the harness's calls. */
export function checked<T>(schema: z.ZodType<T>, value: unknown, what: string): T {
  return validate(bounded(schema), value, `${what} can't be used, so nothing was done.`, REFUSAL);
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

/** Narrows a list's filter to what the viewer may see. */
export function filterFor<Filter extends Omit<Caller, "roles">>(viewer: Viewer, asked: Filter): Filter {
  if (!viewer) return asked;
  return { ...asked, tenant: viewer.tenant ?? "", actor: seesWholeTenant(viewer) ? asked.actor : viewer.actor };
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
export async function openFor(env: Environment, viewer: Viewer, runId: string): Promise<WorkingCopy> {
  const copy = await WorkingCopy.open(env, runId);
  if (!copy || !canSee(viewer, copy.record.context.run)) throw notFound(runId);
  return copy;
}
