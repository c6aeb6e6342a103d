import { PawlError } from "../../base/errors.ts";
import type { Store } from "../../persistence/ports/store.ts";
import type { ThreadStore } from "../../persistence/ports/threads.ts";
import type { Environment } from "../environment.ts";
import type { HarnessOptions } from "../options.ts";
import type { Viewer } from "./access.ts";

/** The options that decide what a run does. None of them is a way to act on the world, but for the model. */
export type Configuration = Pick<
  HarnessOptions,
  "workflows" | "model" | "resolve" | "price" | "guardrails" | "detectors" | "timeouts" | "transport"
>;

/** What a harness lends to a replay: its store's reads and its configuration. Writes, approver, meter, queue and hooks stay. */
export interface Loan {
  viewer: Viewer;
  reads: Pick<Store, "load" | "events" | "payloads"> & { thread: ThreadStore["load"] };
  configuration: Configuration;
  isMetered: boolean;
}

/** A registered symbol, since the command and the config that it loads may each have their own copy of Pawl. */
const LOAN = Symbol.for("pawl.loan");

export function lend(env: Environment, viewer: Viewer): object {
  const loan = (): Loan => {
    const { store, options, services } = env;
    const { workflows, model, resolve, guardrails, detectors, timeouts, transport } = options;
    const reads: Loan["reads"] = {
      load: (runId) => env.serve(() => store.load(runId)),
      events: (runId, skip) => env.serve(() => store.events(runId, skip)),
      payloads: (runId, ids) => env.serve(() => store.payloads(runId, ids)),
      thread: (key, skip) => env.serve(async () => store.threads?.load(key, skip)),
    };
    const { price, meter } = services;
    const configuration = { workflows, model, resolve, price, guardrails, detectors, timeouts, transport };
    return { viewer, reads, configuration, isMetered: meter !== undefined };
  };
  return { [LOAN]: loan };
}

export function loanOf(harness: object): Loan {
  const loan = (harness as { [LOAN]?: () => Loan } | undefined)?.[LOAN];
  if (loan) return loan();
  throw new PawlError("invalid_argument", "This needs what `createHarness` or `harness.as` gave, so nothing was done.");
}
