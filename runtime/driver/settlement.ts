import { close } from "../../execution/calls/reservations.ts";
import { NEVER, within } from "../../execution/user-code.ts";
import type { FamilyNews, RunIdentity, Unsettled } from "../../run/record.ts";
import { settle } from "../../transport/gates/metering.ts";
import type { Environment } from "../environment.ts";

type TellFamily = (news: FamilyNews) => Promise<void>;

/** Says no if this process has nobody to tell. */
async function tell(
  { services }: Environment,
  run: RunIdentity,
  owed: Unsettled,
  tellFamily?: TellFamily,
): Promise<boolean> {
  if ("tell" in owed) return tellFamily?.(owed).then(() => true) ?? false;
  const { meter, reservations } = services;
  const patience = { services, signal: NEVER };
  // A store without reservations has none to close: its cap sent the call to a person.
  if ("account" in owed) await within(patience, () => reservations && close(reservations, run.id, owed));
  else if (!meter) return false;
  else
    await within(patience, () => settle(meter, { ...owed, runId: run.id, workflow: run.workflow, tenant: run.tenant }));
  return true;
}

/** Tells the meter, the ledger and the run's family what each is owed, perhaps again. Gives back what is still owed. */
export async function settleOwed(
  env: Environment,
  run: RunIdentity,
  charges: Unsettled[],
  tellFamily?: TellFamily,
): Promise<Unsettled[] | undefined> {
  const left: Unsettled[] = [];
  for (const charge of charges) {
    try {
      if (!(await tell(env, run, charge, tellFamily))) left.push(charge);
    } catch (error) {
      env.report(error);
      left.push(charge);
    }
  }
  return left.length > 0 ? left : undefined;
}

/** For charges that no record holds, and so no other process could settle. What fails is tried on in the background. */
export async function settleUnrecorded(env: Environment, run: RunIdentity, charges: Unsettled[]): Promise<void> {
  for (const charge of (await settleOwed(env, run, charges)) ?? [])
    env.inBackground(
      env.outages.outlast(
        () => tell(env, run, charge),
        () => true,
      ),
    );
}
