import type { Store } from "../../../persistence/ports/store.ts";
import { commitCases } from "./commits.ts";
import { erasureCases } from "./erasure.ts";
import { leaseCases } from "./leases.ts";
import { listCases } from "./lists.ts";
import { reservationCases } from "./reservations.ts";
import { searchCases } from "./searches.ts";
import { threadCases } from "./threads.ts";
import { watchCases } from "./watching.ts";

export interface ConformanceCase {
  name: string;
  /** Rejects if the store doesn't behave as the name says. */
  run(this: void): Promise<void>;
}

/**
 * What every store must do, as cases for any test runner. `open` must give a fresh, empty store each time. Each case
 * opens one and closes it. The cases on threads and on watching pass at once for a store without `threads` or `watch`,
 * and those on reservations for one whose `ledger` has neither `reserve` nor `settle`.
 */
export function storeConformance(open: () => Store | Promise<Store>): ConformanceCase[] {
  const cases = {
    ...commitCases,
    ...leaseCases,
    ...watchCases,
    ...listCases,
    ...searchCases,
    ...erasureCases,
    ...threadCases,
    ...reservationCases,
  };
  return Object.entries(cases).map(([name, check]) => ({
    name,
    async run() {
      const store = await open();
      try {
        await check(store);
      } finally {
        await store.close();
      }
    },
  }));
}
