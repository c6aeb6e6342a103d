import { z } from "zod";
import { PawlError, unless } from "../../base/errors.ts";
import { lazy } from "../../base/lazy.ts";
import { close, type Holder, holdersOf, onceNeed } from "../../execution/calls/reservations.ts";
import { isTerminal } from "../../run/states.ts";
import { WorkingCopy } from "../driver/working-copy.ts";
import type { Environment } from "../environment.ts";
import { assertAdmin, checked, nameSchema, type Viewer } from "./access.ts";

/** A thing that may be done only once. */
export interface OnceName {
  tool: string;
  /** What the tool's `once` gives for it. */
  name: string | number;
  tenant?: string;
}

/** The call that did it. "started": it is running, or waits to be reconciled. */
export interface OnceHolder {
  runId: string;
  status: Holder["status"];
  at: string;
}

const thingSchema = lazy(() =>
  z.strictObject({ tool: z.string(), name: z.union([z.string(), z.number()]), tenant: nameSchema().optional() }),
);

async function find(env: Environment, viewer: Viewer, given: OnceName) {
  assertAdmin(viewer, "look up or free what was done once");
  const { tool, name, tenant = viewer?.tenant } = checked(thingSchema(), given, "The name");
  if (viewer && viewer.tenant !== tenant)
    throw new PawlError("forbidden", "A caller has only their own tenant's names.");
  const need = onceNeed(tenant, tool, String(name));
  const book = env.services.reservations;
  return { need, book, holders: book ? await holdersOf(book, need.account, env.now()) : [] };
}

export async function holderOfName(env: Environment, viewer: Viewer, given: OnceName): Promise<OnceHolder | undefined> {
  const [holder] = (await find(env, viewer, given)).holders;
  return holder && { runId: holder.runId, status: holder.status, at: new Date(holder.atMs).toISOString() };
}

/** A run that can't be read will never close its reservation, so it is no reason to keep one. */
async function isOpen(env: Environment, { runId, status }: Holder): Promise<boolean> {
  if (status !== "started") return false;
  const copy = await WorkingCopy.open(env, runId).catch(unless("record_corrupt"));
  return copy !== undefined && (!isTerminal(copy.record.state) || copy.record.unsettled !== undefined);
}

export async function freeName(env: Environment, viewer: Viewer, given: OnceName): Promise<"freed" | "not_found"> {
  const { need, book, holders } = await find(env, viewer, given);
  if (!book || holders.length === 0) return "not_found";
  for (const holder of holders) {
    if (await isOpen(env, holder))
      throw new PawlError(
        "run_is_live",
        `Run ${holder.runId} is doing this now, or waits for its write to be reconciled. Nothing was freed.`,
      );
  }
  for (const { id, runId } of holders) await close(book, runId, { ...need, id, fate: "free", atMs: env.now() });
  return "freed";
}
