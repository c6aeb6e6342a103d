import type { Clock } from "../base/clock.ts";
import type { LanguageModel, ModelRequest } from "../base/model.ts";
import type { TransactionStore } from "../run/transactions.ts";
import type { Approver } from "../run/approval-request.ts";
import { remaining } from "../run/budget.ts";
import type { Fact } from "../run/events.ts";
import type { Compaction, Ref, RunContext, Unsettled } from "../run/record.ts";
import type { Payloads } from "../run/stored/payloads.ts";
import type { Guardrails } from "../tools/guardrails.ts";
import type { Detector } from "../tools/personal-data/index.ts";
import type { RegisteredTool } from "../tools/registry.ts";
import type { BreakerScope, Breakers } from "../transport/gates/breaker.ts";
import type { Meter, Price } from "../transport/gates/meter.ts";
import type { HoldPrice } from "../transport/gates/metering.ts";
import type { Limiters, Ticket } from "../transport/gates/tickets.ts";
import type { Resolve } from "../workflow/config.ts";
import type { Definition, Stage } from "../workflow/definition.ts";
import type { ReservationBook } from "./calls/reservations.ts";
import type { LimitPlan } from "./output-limit.ts";
import type { Thread } from "./thread/thread.ts";

/** What a harness lends to its actors. */
export interface Services {
  clock: Clock;
  model?: LanguageModel;
  transport: { attempts: number; timeoutMs: number };
  timeouts: { approverMs: number; codeMs: number };
  breakers?: Breakers;
  limiters: Limiters;
  resolve?: Resolve;
  meter?: Meter;
  price?: Price;
  /** The store's ledger, if that keeps reservations. */
  reservations?: ReservationBook;
  transactions?: TransactionStore;
  approver?: Approver;
  guardrails: Guardrails;
  detectors: readonly Detector[];
  /** For a replay: a prompt or a tool's output with the files that were fetched for it. Undefined has them fetched. */
  fetchedBefore?(ref: Ref): Ref | undefined;
}

/** A run with its workflow: enough to read it, and to call the workflow's functions. */
export interface Execution {
  context: RunContext;
  definition: Definition;
  payloads: Payloads;
  services: Services;
  /** Aborts when the run is no longer this worker's. */
  signal: AbortSignal;
  /** Makes a call of the store that is safe to repeat, and waits out an outage if a driver would. */
  insist<T>(call: () => Promise<T>): Promise<T>;
  /** Reads the run's thread, if it is in one. */
  thread?: () => Promise<Thread>;
  /** Reads the log that has the writes of the run's thread or tree, if it is in either. */
  writeLog?: () => Promise<Thread>;
}

/** Enough to read what a run has stored. */
export type Reader = Pick<Execution, "context" | "payloads">;

/** What clearance hands to invocation. It holds a model, and so a key: it is never stored. */
export interface ClearedRequest {
  model: LanguageModel;
  request: ModelRequest;
  limit: LimitPlan;
  /** Left out where no credit is held. */
  holdPrice?: () => HoldPrice;
  breaker: BreakerScope;
  /** Whether its text may be shown before it is checked. */
  isProvisional: boolean;
  /** If the provider finds it too large: a size that a compaction can bring it under. `window` is what the provider takes. */
  shrink(window: number | undefined): Promise<Compaction["ceiling"]>;
}

/** An execution in the hands of the worker that holds the run's lease. */
export interface LeasedExecution extends Execution {
  /** The lease's. */
  holder: string;
  /** The driver leaves the ticket if no invocation follows. */
  handoff: { request?: ClearedRequest; ticket?: Ticket; tools?: RegisteredTool[] };
  /** Has a charge committed with the actor's result, and then settled. */
  owe(charge: Unsettled, onSettled: () => void): void;
  /** Delivers a fact that may come after the actor has given up on it. */
  deliverLate(fact: Promise<Fact | undefined>): void;
  confirmLease(): Promise<boolean>;
  showText(attemptId: string, text: string, kind?: "reasoning"): void;
  showProgress(progress: Progress): void;
}

/** What a running tool has said of its work, not yet redacted. */
export interface Progress {
  call: { id: string; toolCallId: string; tool: string };
  args: unknown;
  value: unknown;
}

/** Does one state's work, and says what happened. It decides nothing. */
export type Actor = (execution: LeasedExecution) => Promise<Fact>;

export function stageOf({ definition, context }: Execution): Stage {
  return definition.stages[context.outputs.length] ?? definition.stages[0];
}

/** How long the run may go on working. */
export function timeLeftMs({ context, services }: Execution): number {
  const lifeLeftMs = context.run.createdAtMs + context.limits.lifetimeMs - services.clock.now();
  return Math.min(remaining(context, "activeMs"), Math.max(1, lifeLeftMs));
}
