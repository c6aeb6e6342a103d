import type { ApprovalRequest } from "../../../run/approval-request.ts";
import type { AuditedCall, ControlEvent } from "../../../run/control-event.ts";
import { describeReason } from "../../../run/reasons.ts";
import type { PendingCall } from "../../../runtime/api/stream-extras/items.ts";
import type { Chunk } from "./chunk.ts";
import { approvalIdOf, parseApprovalId } from "./ids.ts";
import type { UiPart } from "./input.ts";
import { NOT_KNOWN, type WriteStatus } from "./writes.ts";

const SETTLED = ["output-available", "output-error", "output-denied"];

/** Keeps a message's tool parts in step with the run. What the client holds decides only what is not sent again. */
export class ToolParts {
  readonly #parts: Map<string, UiPart>;
  /** By the run's own id for a call. */
  readonly #partIds = new Map<string, string>();
  readonly #isAudited: boolean;
  #turn = 0;

  constructor(held: UiPart[], isAudited: boolean) {
    this.#parts = new Map(held.flatMap((part) => (part.toolCallId ? [[part.toolCallId, part]] : [])));
    this.#isAudited = isAudited;
  }

  /** Providers reuse their ids from one turn to the next. */
  nextTurn(): void {
    this.#turn += 1;
  }

  #idOf({ id, toolCallId }: Pick<AuditedCall, "id" | "toolCallId">): string {
    const partId = this.#partIds.get(id) ?? `${this.#turn}-${toolCallId}`;
    this.#partIds.set(id, partId);
    return partId;
  }

  /** Says which part each write has, since a page doesn't know the run's own ids for calls. */
  withPartIds(writes: WriteStatus[]): WriteStatus[] {
    return writes.map((write) => ({ ...write, toolCallId: this.#partIds.get(write.callId) }));
  }

  #inputOf({ args = {} }: Pick<AuditedCall, "args">): unknown {
    return this.#isAudited ? args : {};
  }

  #open(toolCallId: string, toolName: string, input: unknown): Chunk {
    const { approval } = this.#parts.get(toolCallId) ?? {};
    this.#parts.set(toolCallId, { type: `tool-${toolName}`, input, approval });
    // Without `providerExecuted`, the client's onToolCall would be asked to run it.
    return { type: "tool-input-available", toolCallId, toolName, input, providerExecuted: true };
  }

  #isSettled(toolCallId: string): boolean {
    return SETTLED.includes(this.#parts.get(toolCallId)?.state ?? "");
  }

  *#settle(toolCallId: string, outcome: { output: unknown } | { errorText: string }): Generator<Chunk> {
    const part = this.#parts.get(toolCallId);
    if (!part || this.#isSettled(toolCallId)) return;
    const failure = part.approval?.approved === false ? "output-denied" : "output-error";
    const state = "output" in outcome ? "output-available" : failure;
    this.#parts.set(toolCallId, { ...part, state });
    yield { type: `tool-${state}`, toolCallId, ...(state === "output-denied" ? {} : outcome) };
  }

  /** A reviewer may have revised the arguments since the client got them, unless it holds the request that let them run. */
  #lacksInput(partId: string, requestId: string | undefined): boolean {
    const part = this.#parts.get(partId);
    if (!part) return true;
    if (this.#isSettled(partId) || requestId === undefined) return false;
    return parseApprovalId(part.approval?.id ?? "").requestId !== requestId;
  }

  *follow({ kind, call, reason, approvals = [] }: ControlEvent): Generator<Chunk> {
    if (kind === "ignored") return;
    const errorText = describeReason(reason) ?? reason;
    for (const { id, decision } of approvals)
      if (decision) yield* this.#settle(id, decision === "approve" ? { output: null } : { errorText });
    if (!call) return;
    const id = this.#idOf(call);
    const requestId = call.status === "running" ? approvals[0]?.id : undefined;
    if (this.#lacksInput(id, requestId)) yield this.#open(id, call.tool, this.#inputOf(call));
    if (call.status === "succeeded")
      yield* this.#settle(id, { output: (this.#isAudited ? call.output : null) ?? null });
    if (call.status === "failed" || call.status === "denied") yield* this.#settle(id, { errorText });
  }

  *progress(callId: string, output: unknown): Generator<Chunk> {
    const toolCallId = this.#partIds.get(callId);
    if (toolCallId !== undefined && !this.#isSettled(toolCallId))
      yield { type: "tool-output-available", toolCallId, output, preliminary: true };
  }

  /** The protocol approves only tool calls, so a candidate is put to its requester as a call of "review". */
  *ask(request: ApprovalRequest, pending: PendingCall[]): Generator<Chunk> {
    const { id, tool, args, candidate, findings, calls, evidence, duplicateOf, expiresAt } = request;
    const call = pending.find(({ approvalId }) => approvalId === id);
    const partId = call ? this.#idOf(call) : id;
    yield this.#open(partId, tool ?? "review", tool === undefined ? { candidate, findings, calls } : args);
    yield {
      type: "tool-approval-request",
      toolCallId: partId,
      approvalId: approvalIdOf(request),
      approvalDescriptor: { evidence, duplicateOf, expiresAt },
    };
  }

  /**
   * Shows the calls that wait for someone else. Not while the requester has one to decide, since the client sends its
   * responses only once no part of the step is without an outcome.
   */
  *await(pending: PendingCall[]): Generator<Chunk> {
    for (const call of pending) {
      const id = this.#idOf(call);
      if (!this.#parts.has(id)) yield this.#open(id, call.tool, this.#inputOf(call));
    }
    // A client whose parts are all "approval-responded" sends them again, without end.
    for (const [id, { type, state, input = {} }] of this.#parts)
      if (state === "approval-responded") yield this.#open(id, type.replace(/^tool-/, ""), input);
  }

  /** An unknown write may be repeated or reconciled, so its part is left open until the message ends. */
  *settleWrites(writes: WriteStatus[]): Generator<Chunk> {
    for (const { callId, status } of writes) {
      const id = this.#partIds.get(callId) ?? "";
      if (status === "unknown") yield* this.#settle(id, { errorText: NOT_KNOWN });
      const part = this.#parts.get(id);
      if (status !== "done" || !part || part.state === "output-available") continue;
      // Its receipt came after it was given up, or ruled out.
      this.#parts.set(id, { ...part, state: undefined });
      yield* this.#settle(id, { output: null });
    }
  }

  *abandon(): Generator<Chunk> {
    for (const id of this.#parts.keys())
      yield* this.#settle(id, { errorText: "The run ended before this had an outcome." });
  }
}
