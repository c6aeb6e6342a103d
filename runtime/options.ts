import { z } from "zod";
import { type Clock, systemClock } from "../base/clock.ts";
import type { PawlError } from "../base/errors.ts";
import { lazy } from "../base/lazy.ts";
import type { LanguageModel } from "../base/model.ts";
import {
  anything,
  callable,
  optionsOf,
  refuse,
  sectionOf,
  synchronous,
  validate,
  wholeNumber,
} from "../base/options.ts";
import type { Services } from "../execution/execution.ts";
import type { LedgerStore, StoreWithLedger } from "../persistence/ports/ledger.ts";
import type { Queue } from "../persistence/ports/queue.ts";
import type { Store } from "../persistence/ports/store.ts";
import type { Approver, ApproverAnswer } from "../run/approval-request.ts";
import type { ControlEvent } from "../run/control-event.ts";
import { durationSchema } from "../run/options.ts";
import { type Guardrails, guardrailsSchema } from "../tools/guardrails.ts";
import { builtInDetectors, type Detector } from "../tools/personal-data/index.ts";
import { declaredPolicy } from "../tools/registry.ts";
import { isTransactional, NEEDS_TRANSACTIONS } from "../tools/tool.ts";
import { createBreakers } from "../transport/gates/breaker.ts";
import { type Meter, type Price, standingFor } from "../transport/gates/meter.ts";
import { Limiters } from "../transport/gates/tickets.ts";
import { withDescendants } from "../workflow/children.ts";
import type { Resolve } from "../workflow/config.ts";
import type { CallsOf, Workflow } from "../workflow/definition.ts";
import { modelSchema } from "../workflow/fields.ts";
import { modelsOf } from "./pricing.ts";

/** How long after a run has ended its parts are kept. What is left out is kept for ever. */
export interface Retention {
  /** All of the run's text: inputs, requests, replies, results and their redacted copies. */
  payloadsMs?: number;
  /** The events, and with them everything else of the run. */
  eventsMs?: number;
}

export interface HarnessOptions<Answer extends ApproverAnswer = ApproverAnswer, W extends Workflow = Workflow> {
  /** Several versions of one workflow may stand side by side. */
  workflows: readonly W[];
  store: Store;
  /** For workflows and tenants that name none. */
  model?: LanguageModel;
  /** Told of each approval request. Without one, every request is denied. */
  approver?: Approver<Answer, CallsOf<NoInfer<W>>>;
  /** `attempts` defaults to 1, and `timeoutMs`, which covers them all, to 30 minutes. */
  transport?: { attempts?: number; timeoutMs?: number };
  /** For the approver, and for any other function of yours. Both default to 30 s. */
  timeouts?: { approverMs?: number; codeMs?: number };
  /** Off unless given. Defaults: 5 failures in a row, 30 s. */
  breaker?: { failures?: number; coolDownMs?: number };
  /** Asked on each attempt. Its model and its keys are never stored. */
  resolve?: Resolve;
  meter?: Meter;
  /** For `usage.cost` and `cost` budgets where there is no meter, or it has no prices. See `pawl/prices`. */
  price?: Price;
  guardrails?: Guardrails;
  /** Added to the built-in ones. */
  detectors?: readonly Detector[];
  queue?: Queue;
  /** Without a queue: how many runs this process drives at once in the background. Default 128. */
  concurrency?: number;
  retention?: Retention;
  /** Default 15 s. */
  leaseMs?: number;
  clock?: Clock;
  /** Told of each control event that this process commits, after the commit. */
  onEvent?(event: ControlEvent, run: { tenant?: string }): unknown;
  /** Told of faults in work that no caller is waiting for. Default: a line on standard error. */
  onError?(error: PawlError | Error): void;
}

const NOT_VALID = "The harness is not valid.";

const harnessSchema = lazy(() =>
  optionsOf<HarnessOptions>({
    workflows: z.array(
      z.custom((workflow) => (workflow as Workflow)?.definition, "is something that workflow() did not make."),
      "must be a list of what workflow() made.",
    ),
    store: z.custom(
      (store) => typeof (store as Store)?.commit === "function",
      "must be a store: memoryStore(), sqliteStore(path), redisStore(url) or postgresStore(url).",
    ),
    model: modelSchema(),
    approver: callable().optional(),
    transport: sectionOf({ attempts: wholeNumber(1, 10), timeoutMs: durationSchema() }),
    timeouts: sectionOf({ approverMs: durationSchema(), codeMs: durationSchema() }),
    breaker: sectionOf({ failures: wholeNumber(1, 1_000), coolDownMs: durationSchema() }),
    resolve: callable().optional(),
    meter: anything(),
    price: synchronous().optional(),
    guardrails: guardrailsSchema(),
    detectors: z.array(z.object({ find: synchronous() }), "must be a list.").nullish(),
    queue: anything(),
    concurrency: wholeNumber(1, 100_000),
    retention: sectionOf<Retention>({ payloadsMs: durationSchema(), eventsMs: durationSchema() }).refine(
      (kept) => (kept?.payloadsMs ?? 0) <= (kept?.eventsMs ?? Infinity),
      "would let payloads outlive their run's events. Lower `payloadsMs`.",
    ),
    leaseMs: durationSchema(),
    clock: z.object({ now: synchronous(), after: synchronous() }).optional(),
    onEvent: callable().optional(),
    onError: callable().optional(),
  }),
);

function reservationsOf({ store }: HarnessOptions): Services["reservations"] {
  const { ledger } = store as Partial<StoreWithLedger>;
  return ledger?.reserve && ledger.settle ? (ledger as Required<LedgerStore>) : undefined;
}

/** A call over its cap can go to a person. Without the store's word, nothing could keep a thing from being done twice. */
function checkReservations({ definition: { options }, id }: Workflow): void {
  for (const [name, tool] of Object.entries(options.tools ?? {})) {
    if (declaredPolicy(name, tool, options.risks ?? {}).once)
      refuse(`${NOT_VALID} The tool "${name}" of workflow "${id}" has \`once\`, and this store keeps no reservations.`);
  }
}

/** What a workflow leaves open, the harness has to supply. */
function checkNeeds(workflow: Workflow, { model, resolve, meter, price, store }: HarnessOptions): void {
  const { definition, id } = workflow;
  if (definition.policy.hasChildren && !store.threads)
    refuse(
      `${NOT_VALID} Workflow "${id}" has child runs, which share a log of their writes. That needs a store with \`threads\`.`,
    );
  const [transactional] =
    Object.entries(definition.options.tools ?? {}).find(([, tool]) => isTransactional(tool)) ?? [];
  if (transactional !== undefined && !store.transactions)
    refuse(`${NOT_VALID} The tool "${transactional}" of workflow "${id}" ${NEEDS_TRANSACTIONS}`);
  if (definition.budget.cost !== undefined && !price && !meter?.price)
    refuse(`${NOT_VALID} Workflow "${id}" has a cost budget. Add a \`price\`, or a meter that has one.`);
  const lacksModel = definition.stages.some(
    (stage) => !stage.list && stage.routes.some((route) => !route.model && !route.owner),
  );
  if (lacksModel && !model && !resolve)
    refuse(`${NOT_VALID} Workflow "${id}" has no model. Add \`model\` to the harness or to the workflow.`);
  // Otherwise a judge without a price would come to light only once an answer had been paid for.
  const prices = meter?.price ?? price;
  if (prices?.check) {
    for (const { provider, modelId } of modelsOf(workflow, model)) prices.check({ provider, model: modelId });
  }
}

export function servicesOf(options: HarnessOptions): Services {
  validate(harnessSchema(), options ?? {}, NOT_VALID);
  const workflows = withDescendants(options.workflows);
  for (const workflow of workflows) checkNeeds(workflow, options);
  if (!reservationsOf(options)) workflows.forEach(checkReservations);
  const {
    clock = systemClock,
    model,
    approver,
    resolve,
    meter,
    breaker,
    transport,
    timeouts,
    guardrails = {},
  } = options;
  return {
    clock,
    model,
    approver,
    resolve,
    meter,
    price: meter?.price ? standingFor(meter.price, meter.price.bind(meter)) : options.price,
    reservations: reservationsOf(options),
    transactions: options.store.transactions,
    transport: { attempts: transport?.attempts ?? 1, timeoutMs: transport?.timeoutMs ?? 1_800_000 },
    timeouts: { approverMs: timeouts?.approverMs ?? 30_000, codeMs: timeouts?.codeMs ?? 30_000 },
    breakers:
      breaker && createBreakers({ failures: breaker.failures ?? 5, coolDownMs: breaker.coolDownMs ?? 30_000, clock }),
    limiters: new Limiters(clock),
    guardrails,
    detectors: [...builtInDetectors, ...(options.detectors ?? [])],
  };
}
