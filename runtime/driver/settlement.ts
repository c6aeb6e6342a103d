import { NEVER, within } from "../../execution/user-code.ts";
import type { RunIdentity, Unsettled } from "../../run/record.ts";
import type { Meter } from "../../transport/gates/meter.ts";
import { settle } from "../../transport/gates/metering.ts";
import type { Environment } from "../environment.ts";

async function tell(env: Environment, meter: Meter, run: RunIdentity, charge: Unsettled): Promise<void> {
  await within({ services: env.services, signal: NEVER }, () =>
    settle(meter, { ...charge, runId: run.id, workflow: run.workflow, tenant: run.tenant }),
  );
}

/** Tells the meter of charges, which it may have heard of already. Gives back those that it could not be told of. */
export async function settleCharges(
  env: Environment,
  run: RunIdentity,
  charges: Unsettled[],
): Promise<Unsettled[] | undefined> {
  const { meter } = env.services;
  if (!meter) return charges;
  const left: Unsettled[] = [];
  for (const charge of charges) {
    try {
      await tell(env, meter, run, charge);
    } catch (error) {
      env.report(error);
      left.push(charge);
    }
  }
  return left.length > 0 ? left : undefined;
}

/** For charges that no record holds, and so no other process could settle. What fails is tried on in the background. */
export async function settleUnrecorded(env: Environment, run: RunIdentity, charges: Unsettled[]): Promise<void> {
  const { meter } = env.services;
  if (!meter) return;
  for (const charge of (await settleCharges(env, run, charges)) ?? [])
    env.inBackground(
      env.outages.outlast(
        () => tell(env, meter, run, charge),
        () => true,
      ),
    );
}
