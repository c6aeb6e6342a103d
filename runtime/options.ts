import type { Services } from "../actors/job.ts";
import type { Approver, ApproverAnswer } from "../contract/approval-request.ts";
import { durationMistake } from "../contract/budget.ts";
import { type Clock, systemClock } from "../contract/clock.ts";
import type { ControlEvent } from "../contract/control-event.ts";
import { PawlError } from "../contract/errors.ts";
import type { Meter, Price } from "../contract/meter.ts";
import type { LanguageModel } from "../contract/model.ts";
import { functionMistake, unknownKey } from "../contract/options.ts";
import type { Queue } from "../contract/queue.ts";
import type { Store } from "../contract/store.ts";
import { type Guardrails, guardrailsMistake } from "../tools/guardrails.ts";
import { builtInDetectors, type Detector } from "../tools/personal-data/index.ts";
import { createBreakers } from "../transport/breaker.ts";
import type { Resolve } from "../workflow/config.ts";
import type { Workflow } from "../workflow/definition.ts";
import { modelMistake } from "../workflow/mistakes.ts";

/** How long after a run has ended its parts are kept. What is left out is kept for ever. */
export interface Retention {
  /** Inputs, prompts, replies, results and streamed text. */
  payloadsMs?: number;
  /** The events, and with them everything else of the run. */
  eventsMs?: number;
}

export interface HarnessOptions<Answer extends ApproverAnswer = ApproverAnswer> {
  /** Several versions of one workflow may stand side by side. */
  workflows: readonly Workflow[];
  store: Store;
  /** For workflows and tenants that name none. */
  model?: LanguageModel;
  /** Told of each approval request. Without one, every request is denied. */
  approver?: Approver<Answer>;
  /** `attempts` defaults to 1, and `timeoutMs`, which covers them all, to 120 s. */
  transport?: { attempts?: number; timeoutMs?: number };
  /** For the approver, and for any other function of yours. Both default to 30 s. */
  timeouts?: { approverMs?: number; codeMs?: number };
  /** Off unless given. Defaults: 5 failures in a row, 30 s. */
  breaker?: { failures?: number; coolDownMs?: number };
  /** Asked on each attempt, and never stored. */
  resolve?: Resolve;
  meter?: Meter;
  /** For `cost` budgets where there is no meter, or it has no prices. */
  price?: Price;
  guardrails?: Guardrails;
  /** Added to the built-in ones. */
  detectors?: readonly Detector[];
  queue?: Queue;
  retention?: Retention;
  /** Default 15 s. */
  leaseMs?: number;
  clock?: Clock;
  /** Told of each control event that this process commits, after the commit. */
  onEvent?(event: ControlEvent, run: { tenant?: string }): unknown;
  /** Told of faults in work that no caller is waiting for. Default: a line on standard error. */
  onError?(error: PawlError | Error): void;
}

// biome-ignore format: a list of names.
const KEYS = [
  "workflows", "store", "model", "approver", "transport", "timeouts", "breaker", "resolve", "meter", "price",
  "guardrails", "detectors", "queue", "retention", "leaseMs", "clock", "onEvent", "onError",
];

function countMistake(name: string, count: number | undefined, most: number): string | undefined {
  const isValid = count === undefined || (Number.isInteger(count) && count >= 1 && count <= most);
  return isValid ? undefined : `${name} is ${count}. Give a whole number from 1 to ${most}.`;
}

function workflowMistake(
  { definition, id }: Workflow,
  { model, resolve, meter, price }: HarnessOptions,
): string | undefined {
  if (!definition) return "`workflows` holds something that workflow() did not make.";
  if (definition.budget.cost !== undefined && !price && !meter?.price)
    return `Workflow "${id}" has a cost budget. Add a \`price\`, or a meter that has one.`;
  const lacksModel = definition.stages.some(
    ({ list, routes }) => !list && routes.some((route) => !route.model && !route.owner),
  );
  return lacksModel && !model && !resolve
    ? `Workflow "${id}" has no model. Add \`model\` to the harness or to the workflow.`
    : undefined;
}

function optionsMistake(options: HarnessOptions): string | undefined {
  const { store, workflows, transport = {}, timeouts = {}, breaker = {}, retention = {} } = options;
  if (typeof store?.commit !== "function")
    return "It needs a `store`: memoryStore(), sqliteStore(path) or redisStore(url).";
  if (!Array.isArray(workflows)) return "It needs `workflows`, a list of what workflow() made.";
  const durations = {
    leaseMs: options.leaseMs,
    timeoutMs: transport.timeoutMs,
    coolDownMs: breaker.coolDownMs,
    ...timeouts,
    ...retention,
  };
  return [
    unknownKey("It", options, KEYS),
    functionMistake(options, ["approver", "resolve", "price", "onEvent", "onError"]),
    unknownKey("`transport`", transport, ["attempts", "timeoutMs"]),
    unknownKey("`timeouts`", timeouts, ["approverMs", "codeMs"]),
    unknownKey("`breaker`", breaker, ["failures", "coolDownMs"]),
    unknownKey("`retention`", retention, ["payloadsMs", "eventsMs"]),
    guardrailsMistake(options.guardrails),
    modelMistake(options.model),
    Array.isArray(options.detectors ?? []) ? undefined : "`detectors` must be a list.",
    countMistake("transport.attempts", transport.attempts, 10),
    countMistake("breaker.failures", breaker.failures, 1_000),
    ...Object.entries(durations).map(([name, durationMs]) => durationMistake(name, durationMs)),
    (retention.payloadsMs ?? 0) > (retention.eventsMs ?? Infinity)
      ? "Payloads can't outlive their run's events. Lower retention.payloadsMs."
      : undefined,
    ...workflows.map((workflow: Workflow) => workflowMistake(workflow ?? {}, options)),
  ].find(Boolean);
}

export function servicesOf(options: HarnessOptions): Services {
  const mistake = optionsMistake(options ?? {});
  if (mistake) throw new PawlError("invalid_definition", `The harness is not valid. ${mistake}`);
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
    price: meter?.price?.bind(meter) ?? options.price,
    transport: { attempts: transport?.attempts ?? 1, timeoutMs: transport?.timeoutMs ?? 120_000 },
    timeouts: { approverMs: timeouts?.approverMs ?? 30_000, codeMs: timeouts?.codeMs ?? 30_000 },
    breakers:
      breaker && createBreakers({ failures: breaker.failures ?? 5, coolDownMs: breaker.coolDownMs ?? 30_000, clock }),
    guardrails,
    detectors: [...builtInDetectors, ...(options.detectors ?? [])],
  };
}
