import type { Clock } from "../../base/clock.ts";
import { type ModelFailureCode, type ModelOutcome, TRANSIENT_FAILURES } from "../../base/model.ts";

export interface BreakerScope {
  provider: string;
  model: string;
  /** A name for the credential, such as its tenant. Never the key itself. */
  credential: string;
}

export interface BreakerStatus extends BreakerScope {
  state: "closed" | "open" | "probing";
  /** In a row. */
  failures: number;
  lastFailure: ModelFailureCode;
  /** When the next probe may go, unless the breaker is closed. */
  probeAtMs?: number;
}

export interface Breakers {
  /** Whether a call may go now. After the cool-down, the first caller to ask is the probe. */
  admit(scope: BreakerScope): boolean;
  /** Reports how an admitted call went, or `undefined` if it was not made after all. */
  record(scope: BreakerScope, outcome: ModelOutcome | undefined): void;
  /** The scopes whose last call failed. Healthy ones leave no trace. */
  list(): BreakerStatus[];
  reset(filter?: Partial<BreakerScope>): void;
}

const UNWELL = new Set([...TRANSIENT_FAILURES, "quota_exhausted", "provider_unauthorized"]);
/** These say nothing either way about the provider's health. */
const INCONCLUSIVE = new Set<ModelFailureCode>(["call_aborted", "provider_rejected", "request_too_large"]);

const keyOf = ({ provider, model, credential }: BreakerScope): string => JSON.stringify([provider, model, credential]);

export function createBreakers(options: { failures: number; coolDownMs: number; clock: Clock }): Breakers {
  const { clock, coolDownMs } = options;
  const unwell = new Map<string, BreakerStatus>();
  const put = (status: BreakerStatus): unknown => unwell.set(keyOf(status), status);

  function countFailure(
    { provider, model, credential }: BreakerScope,
    lastFailure: ModelFailureCode,
    failures: number,
  ): void {
    const status = { provider, model, credential, failures, lastFailure };
    put(
      failures < options.failures
        ? { ...status, state: "closed" }
        : { ...status, state: "open", probeAtMs: clock.now() + coolDownMs },
    );
  }

  return {
    admit(scope) {
      const status = unwell.get(keyOf(scope));
      if (status?.probeAtMs === undefined) return true;
      if (clock.now() < status.probeAtMs) return false;
      // A probe holds its place for one cool-down only, so one that never reports back can't wedge the breaker.
      put({ ...status, state: "probing", probeAtMs: clock.now() + coolDownMs });
      return true;
    },
    record(scope, outcome) {
      const status = unwell.get(keyOf(scope));
      // A straggler from before the breaker opened neither closes it nor puts off its probe.
      if (status?.state === "open") return;
      const { code, isBusy } = outcome?.ok === false ? outcome.failure : { code: undefined, isBusy: false };
      const isInconclusive = !outcome || isBusy || (code !== undefined && INCONCLUSIVE.has(code));
      if (code && !isBusy && UNWELL.has(code)) countFailure(scope, code, (status?.failures ?? 0) + 1);
      else if (!isInconclusive) unwell.delete(keyOf(scope));
      else if (status?.state === "probing") put({ ...status, state: "open", probeAtMs: clock.now() });
    },
    list: () => [...unwell.values()].map((status) => ({ ...status })),
    reset(filter = {}) {
      for (const [key, status] of unwell) if (matches(status, filter)) unwell.delete(key);
    },
  };
}

function matches(scope: BreakerScope, filter: Partial<BreakerScope>): boolean {
  return (["provider", "model", "credential"] as const).every(
    (field) => (filter[field] ?? scope[field]) === scope[field],
  );
}
