import type { Approver } from "../contract/approval-request.ts";
import type { Clock } from "../contract/clock.ts";
import type { Fact } from "../contract/events.ts";
import type { Meter, Price } from "../contract/meter.ts";
import type { LanguageModel, ModelRequest } from "../contract/model.ts";
import type { Payloads } from "../contract/payloads.ts";
import type { RunContext, Unsettled } from "../contract/record.ts";
import type { Guardrails } from "../tools/guardrails.ts";
import type { Detector } from "../tools/personal-data/index.ts";
import type { RegisteredTool } from "../tools/registry.ts";
import type { BreakerScope, Breakers } from "../transport/breaker.ts";
import type { Resolve } from "../workflow/config.ts";
import type { Definition, Stage } from "../workflow/definition.ts";

/** What a harness lends to its actors. */
export interface Services {
  clock: Clock;
  model?: LanguageModel;
  transport: { attempts: number; timeoutMs: number };
  timeouts: { approverMs: number; codeMs: number };
  breakers?: Breakers;
  resolve?: Resolve;
  meter?: Meter;
  price?: Price;
  approver?: Approver;
  guardrails: Guardrails;
  detectors: readonly Detector[];
}

/** Enough to read a run, and to call its workflow's functions. */
export interface Job {
  context: RunContext;
  definition: Definition;
  payloads: Payloads;
  services: Services;
  /** Aborts when the run is no longer this worker's. */
  signal: AbortSignal;
}

/** What clearance hands to invocation. It holds a model, and so a key: it is never stored. */
export interface ClearedRequest {
  model: LanguageModel;
  request: ModelRequest;
  byok: boolean;
  breaker: BreakerScope;
  /** Whether its text may be shown before it is checked. */
  isProvisional: boolean;
}

/** A job, in the hands of the worker that holds the run's lease. */
export interface Assignment extends Job {
  handoff: { request?: ClearedRequest; tools?: RegisteredTool[] };
  /** Has a charge committed with the actor's result, and then settled. */
  owe(charge: Unsettled): void;
  /** Delivers a fact that may come after the actor has given up on it. */
  deliverLate(fact: Promise<Fact | undefined>): void;
  confirmLease(): Promise<boolean>;
  showText(attemptId: string, text: string): void;
}

/** Does one state's work, and says what happened. It decides nothing. */
export type Actor = (assignment: Assignment) => Promise<Fact>;

export function stageOf({ definition, context }: Job): Stage {
  return definition.stages[context.outputs.length] ?? definition.stages[0];
}
