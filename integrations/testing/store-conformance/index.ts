import type { Store } from "../../../persistence/ports/store.ts";
import { commitCases } from "./commits.ts";
import { erasureCases } from "./erasure.ts";
import { leaseCases } from "./leases.ts";
import { listCases } from "./lists.ts";

export interface ConformanceCase {
  name: string;
  /** Rejects if the store doesn't behave as the name says. */
  run(this: void): Promise<void>;
}

/**
 * What every store must do, as cases for any test runner. `open` must give a fresh, empty store each time. Each case
 * opens one and closes it.
 */
export function storeConformance(open: () => Store | Promise<Store>): ConformanceCase[] {
  return Object.entries({ ...commitCases, ...leaseCases, ...listCases, ...erasureCases }).map(([name, check]) => ({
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
