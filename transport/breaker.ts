import { createStore } from "@xstate/store";
import type { Clock } from "../contract/clock.ts";
import { type ModelFailureCode, type ModelOutcome, TRANSIENT_FAILURES } from "../contract/model.ts";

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

type Context = { unwell: ReadonlyMap<string, BreakerStatus> };

const UNWELL = new Set([...TRANSIENT_FAILURES, "quota_exhausted", "provider_unauthorized"]);
/** These say nothing either way about the provider's health. */
const INCONCLUSIVE = new Set<ModelFailureCode>(["call_aborted", "provider_rejected", "request_too_large"]);

const keyOf = ({ provider, model, credential }: BreakerScope): string => JSON.stringify([provider, model, credential]);
const put = ({ unwell }: Context, status: BreakerStatus): Context => ({
  unwell: new Map(unwell).set(keyOf(status), status),
});

export function createBreakers(options: { failures: number; coolDownMs: number; clock: Clock }): Breakers {
  const { clock, coolDownMs } = options;
  const store = createStore({
    context: { unwell: new Map() } as Context,
    on: {
      failed: (context, { scope, code, atMs }: { scope: BreakerScope; code: ModelFailureCode; atMs: number }) => {
        const { provider, model, credential } = scope;
        const failures = (context.unwell.get(keyOf(scope))?.failures ?? 0) + 1;
        const status = { provider, model, credential, failures, lastFailure: code };
        return put(
          context,
          failures < options.failures
            ? { ...status, state: "closed" }
            : { ...status, state: "open", probeAtMs: atMs + coolDownMs },
        );
      },
      // A probe holds its place for one cool-down only, so one that never reports back can't wedge the breaker.
      probeSent: (context, { status, atMs }: { status: BreakerStatus; atMs: number }) =>
        put(context, { ...status, state: "probing", probeAtMs: atMs + coolDownMs }),
      probeWithdrawn: (context, { status, atMs }: { status: BreakerStatus; atMs: number }) =>
        put(context, { ...status, state: "open", probeAtMs: atMs }),
      cleared: ({ unwell }, { filter }: { filter: Partial<BreakerScope> }) => ({
        unwell: new Map([...unwell].filter(([, status]) => !matches(status, filter))),
      }),
    },
  });
  const statusOf = (scope: BreakerScope): BreakerStatus | undefined =>
    store.getSnapshot().context.unwell.get(keyOf(scope));

  return {
    admit(scope) {
      const status = statusOf(scope);
      if (status?.probeAtMs === undefined) return true;
      if (clock.now() < status.probeAtMs) return false;
      store.trigger.probeSent({ status, atMs: clock.now() });
      return true;
    },
    record(scope, outcome) {
      const status = statusOf(scope);
      // A straggler from before the breaker opened neither closes it nor puts off its probe.
      if (status?.state === "open") return;
      const code = outcome?.ok === false ? outcome.failure.code : undefined;
      if (code && UNWELL.has(code)) store.trigger.failed({ scope, code, atMs: clock.now() });
      else if (!outcome || (code && INCONCLUSIVE.has(code))) {
        if (status?.state === "probing") store.trigger.probeWithdrawn({ status, atMs: clock.now() });
      } else if (status) store.trigger.cleared({ filter: scope });
    },
    list: () => [...store.getSnapshot().context.unwell.values()].map((status) => ({ ...status })),
    reset: (filter = {}) => store.trigger.cleared({ filter }),
  };
}

function matches(scope: BreakerScope, filter: Partial<BreakerScope>): boolean {
  return (["provider", "model", "credential"] as const).every(
    (field) => (filter[field] ?? scope[field]) === scope[field],
  );
}
