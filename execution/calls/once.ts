import { PawlError } from "../../base/errors.ts";
import type { Call, Need } from "../../run/record.ts";
import type { Execution } from "../execution.ts";
import { describeHolder, type Holder, holdersOf, isHeldBy, ONLY_ONCE, type ReservationBook } from "./reservations.ts";

/** A harness refuses such a store at its start, unless the tool is known only at run time. */
export function bookOf({ services }: Execution): ReservationBook {
  if (services.reservations) return services.reservations;
  throw new Error("A tool has `once`, and this store keeps no reservations.");
}

/** Only the store can say whether a thing was done, so its trouble is waited out. It is no fault of the workflow. */
export function insisting<T>(execution: Execution, call: () => Promise<T>): Promise<T> {
  const unavailable = (cause: unknown): Promise<never> => {
    const message = `A reservation of run ${execution.context.run.id} could not be reached. The run is unchanged.`;
    return Promise.reject(cause instanceof PawlError ? cause : new PawlError("store_unavailable", message, { cause }));
  };
  return execution.insist(() => call().catch(unavailable));
}

export function holdersOfName(execution: Execution, { account }: Need): Promise<Holder[]> {
  const book = bookOf(execution);
  return insisting(execution, () => holdersOf(book, account, execution.services.clock.now()));
}

/** What to tell the model, if another call has this name. `earlier` are the names of the calls before it in its turn. */
export async function objectionToName(
  execution: Execution,
  need: Need | undefined,
  call: Pick<Call, "id">,
  earlier: (Need | undefined)[],
): Promise<string | undefined> {
  if (!need) return undefined;
  const other = (await holdersOfName(execution, need)).find((holder) => !isHeldBy(holder, execution.context.run, call));
  if (other) return describeHolder(other);
  return earlier.some((each) => each?.account === need.account)
    ? `${ONLY_ONCE}, and a call before it is for the same thing.`
    : undefined;
}
