import { NEVER, within } from "../actors/user-code.ts";
import type { RunIdentity, Unsettled } from "../contract/record.ts";
import { settle } from "../transport/metering.ts";
import type { Core } from "./core.ts";

/** Tells the meter of charges, which it may have heard of already. Gives back those that it could not be told of. */
export async function settleCharges(
  core: Core,
  run: RunIdentity,
  charges: Unsettled[],
): Promise<Unsettled[] | undefined> {
  const { services } = core;
  const { meter } = services;
  if (!meter) return charges;
  const left: Unsettled[] = [];
  for (const charge of charges) {
    try {
      await within({ services, signal: NEVER }, () =>
        settle(meter, { ...charge, runId: run.id, workflow: run.workflow, tenant: run.tenant }),
      );
    } catch (error) {
      core.report(error);
      left.push(charge);
    }
  }
  return left.length > 0 ? left : undefined;
}
