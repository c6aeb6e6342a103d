export type { Awaitable } from "./base/awaitable.ts";
export type { Clock } from "./base/clock.ts";
export { PawlError, type PawlErrorCode } from "./base/errors.ts";
export type { Json, JsonSchema } from "./base/json.ts";
export type { LanguageModel, Message, ModelSettings, TokenShares, TokenUsage, ToolChoice } from "./base/model.ts";
export type { Guards, OwnedGuard } from "./base/named-guards.ts";
export type { ModelOutput, PromptMessage } from "./base/prompt.ts";
export type { Schema } from "./base/schemas/schema.ts";
export { memoryStore } from "./persistence/memory/index.ts";
export type { Balance, LedgerRow, LedgerStore, Posting, StoreWithLedger } from "./persistence/ports/ledger.ts";
export type { Queue, TakeOptions, WakeUp } from "./persistence/ports/queue.ts";
export type {
  Commit,
  CommitAnswer,
  Erasable,
  InboxEntry,
  InboxFilter,
  Lease,
  Listing,
  Note,
  Page,
  Row,
  RunFilter,
  Store,
  StoredRun,
} from "./persistence/ports/store.ts";
export type { StoredThread, ThreadChange, ThreadListing, ThreadRow, ThreadStore } from "./persistence/ports/threads.ts";
export type {
  QueryResult,
  TransactedCall,
  Transaction,
  TransactionEnd,
  TransactionStore,
} from "./run/transactions.ts";
export type {
  ApprovalRequest,
  Approver,
  ApproverAnswer,
  Evidence,
  NoCall,
  Referral,
  RequestFacts,
  Ruling,
} from "./run/approval-request.ts";
export type { Budget, BudgetLine } from "./run/budget.ts";
export type { Disposition, Layer } from "./run/checks.ts";
export type { AuditedCall, ControlEvent } from "./run/control-event.ts";
export type { Reviewer } from "./run/events.ts";
export type { DenialCode } from "./run/reasons.ts";
export type { Risk } from "./run/record.ts";
export type {
  Ancestor,
  AwaitedCall,
  Denial,
  Outcome,
  Reason,
  Receipt,
  ReceiptFacts,
  Result,
  RunFacts,
  RunView,
  ToolCall,
  Transfer,
  UnknownWrite,
  Usage,
  Wait,
} from "./run/result.ts";
export type { ApprovalOptions, Caller, Cap, Rule, RunInfo, Scope, ToolApproval, Verdict } from "./run/scope.ts";
export type { RunStatus } from "./run/states.ts";
export type { Payload } from "./run/stored/payloads.ts";
export { homeOf, logKeyOf } from "./run/thread/ids.ts";
export type { ApprovalQuery, Decision, DecisionAnswer, ListedRequest } from "./runtime/api/approvals.ts";
export type { Client } from "./runtime/api/client.ts";
export type { Completion, CompletionAnswer } from "./runtime/api/completions.ts";
export type { Diagnosis, DoctorOptions } from "./runtime/api/doctor.ts";
export type { Erased } from "./runtime/api/erasure.ts";
export type { StreamItem } from "./runtime/api/interleaver.ts";
export type { AnswerOutcome, ReconcileOutcome, Reconciliation, SteerOutcome } from "./runtime/api/interventions.ts";
export type { ModelCall } from "./runtime/api/model-call.ts";
export type { RunQuery, RunSummary } from "./runtime/api/records.ts";
export type { BatchInputs, BatchItem, BatchOptions } from "./runtime/api/batches.ts";
export type { ForkOptions } from "./runtime/api/forks.ts";
export type { InboxQuery, InboxSummary } from "./runtime/api/reports/inbox-summary.ts";
export type { TimeSpan } from "./runtime/api/reports/span.ts";
export type { Spend } from "./runtime/api/reports/spend.ts";
export type { UsageGroup, UsageQuery, UsageReport } from "./runtime/api/reports/usage.ts";
export type { ConfigQuery, ResolvedConfig } from "./runtime/api/resolved-config.ts";
export type { Stall, Standing } from "./runtime/api/standing.ts";
export type { RunOptions } from "./runtime/api/starting.ts";
export type { StreamOptions } from "./runtime/api/stream.ts";
export type {
  DroppedWrite,
  MessageQuery,
  ThreadMessage,
  ThreadOwner,
  ThreadQuery,
  ThreadSummary,
  TurnSummary,
} from "./runtime/api/threads.ts";
export type { OnceHolder, OnceName } from "./runtime/api/once.ts";
export type { RunTree } from "./runtime/family/tree.ts";
export { createHarness, type Harness, type Shift } from "./runtime/harness.ts";
export type { HarnessOptions, Retention } from "./runtime/options.ts";
export type { Worker, WorkOnceOptions, WorkOptions, WorkReport } from "./runtime/worker/worker.ts";
export { tool } from "./tools/define.ts";
export type { AuditEntry, GuardedCall, Guardrail, Guardrails, Redactor } from "./tools/guardrails.ts";
export type { CallOf, Tools, Unlisted } from "./tools/inference.ts";
export type { Hint, Span } from "./tools/personal-data/detector.ts";
export type { Finding } from "./tools/personal-data/findings.ts";
export { builtInDetectors, type Detector, findPersonalData, redact } from "./tools/personal-data/index.ts";
export {
  type AnyTool,
  type ChildTool,
  type Deferral,
  type DeferredRun,
  type DeferredTool,
  type DynamicTool,
  type Risks,
  type SdkTool,
  type Tool,
  ToolFailure,
  type ToolPolicy,
  type ToolRun,
  type TransactionalRun,
  type TransactionalTool,
} from "./tools/tool.ts";
export type { Pricing } from "./runtime/pricing.ts";
export type { Attempt, Charge, Hold, Meter, ModelName, Price } from "./transport/gates/meter.ts";
export { testConnection } from "./transport/test-connection.ts";
export type { Check, CheckBuilder, CheckOptions, CitationOptions, JudgeOptions } from "./workflow/checks.ts";
export { asTool, type ChildOptions } from "./workflow/children.ts";
export type { Citation } from "./workflow/citations.ts";
export { type Overrides, type Resolve, type ResolveRequest, unclassifiedTools } from "./workflow/config.ts";
export type { CallsOf, Workflow } from "./workflow/definition.ts";
export type { OrAnyCall, PlannedCall } from "./workflow/inference.ts";
export type {
  Checks,
  ContextPackage,
  EarlyScope,
  Fallback,
  OutboundRequest,
  Prompt,
  Route,
  Router,
  Stages,
  Task,
  WorkflowOptions,
} from "./workflow/options.ts";
export { workflow } from "./workflow/workflow.ts";
