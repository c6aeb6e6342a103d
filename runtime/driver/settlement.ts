import { PawlError, unless } from "../../base/errors.ts";
import { close } from "../../execution/calls/reservations.ts";
import { NEVER, within } from "../../execution/user-code.ts";
import type { Erasable, Store } from "../../persistence/ports/store.ts";
import type { RunIdentity, Unsettled } from "../../run/record.ts";
import { isTerminal } from "../../run/states.ts";
import { settle } from "../../transport/gates/metering.ts";
import type { Environment } from "../environment.ts";
import { WorkingCopy } from "./working-copy.ts";

/** Says no if this process has nobody to tell. */
async function tell({ services }: Environment, run: RunIdentity, owed: Unsettled): Promise<boolean> {
  const { meter, reservations } = services;
  const patience = { services, signal: NEVER };
  // A store without reservations has none to close: its cap sent the call to a person.
  if ("account" in owed) await within(patience, () => reservations && close(reservations, run.id, owed));
  else if (!meter) return false;
  else
    await within(patience, () => settle(meter, { ...owed, runId: run.id, workflow: run.workflow, tenant: run.tenant }));
  return true;
}

/** Tells the meter of charges and the ledger of closings, perhaps again. Gives back what they could not be told of. */
export async function settleCharges(
  env: Environment,
  run: RunIdentity,
  charges: Unsettled[],
): Promise<Unsettled[] | undefined> {
  const left: Unsettled[] = [];
  for (const charge of charges) {
    try {
      if (!(await tell(env, run, charge))) left.push(charge);
    } catch (error) {
      env.report(error);
      left.push(charge);
    }
  }
  return left.length > 0 ? left : undefined;
}

/** For charges that no record holds, and so no other process could settle. What fails is tried on in the background. */
export async function settleUnrecorded(env: Environment, run: RunIdentity, charges: Unsettled[]): Promise<void> {
  for (const charge of (await settleCharges(env, run, charges)) ?? [])
    env.inBackground(
      env.outages.outlast(
        () => tell(env, run, charge),
        () => true,
      ),
    );
}

/** A run is the only record of how its reservations are to be closed, so that comes before it is erased. */
async function closeBeforeErasure(env: Environment, runId: string): Promise<void> {
  const stored = env.services.reservations && (await env.store.load(runId));
  // A lease is given up only once everything is settled.
  if (!stored?.lease) return;
  const copy = await WorkingCopy.open(env, runId).catch(unless("record_corrupt"));
  if (!copy || !isTerminal(copy.record.state)) return;
  const closings = copy.record.unsettled?.filter((owed) => "account" in owed) ?? [];
  if (await settleCharges(env, copy.record.context.run, closings))
    throw new PawlError(
      "store_unavailable",
      `Run ${runId} holds a reservation that can't be closed now. It is unchanged.`,
    );
}

/** Every way of erasing a run goes through here, so that none of them strands a reservation. */
export async function eraseSettled(env: Environment, runId: string, part: Erasable): ReturnType<Store["erase"]> {
  if (part === "run") await closeBeforeErasure(env, runId);
  return env.store.erase(runId, part);
}
