import type { ApprovalRequest } from "../../../run/approval-request.ts";
import type { ControlEvent } from "../../../run/control-event.ts";
import { describeReason } from "../../../run/reasons.ts";
import { approvalIdOf } from "./ids.ts";
import type { UiPart } from "./input.ts";

/** One event of the AI SDK's UI message stream. */
export type Chunk = { type: string } & Record<string, unknown>;

const SETTLED = ["output-available", "output-error", "output-denied"];

/** Keeps a message's tool parts in step with the run. What the client holds decides only what is not sent again. */
export class ToolParts {
  readonly #parts: Map<string, UiPart>;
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

  #open(toolCallId: string, toolName: string, input: unknown): Chunk {
    this.#parts.set(toolCallId, { type: `tool-${toolName}`, input });
    // Without `providerExecuted`, the client's onToolCall would be asked to run it.
    return { type: "tool-input-available", toolCallId, toolName, input, providerExecuted: true };
  }

  *#settle(toolCallId: string, outcome: { output: unknown } | { errorText: string }): Generator<Chunk> {
    const part = this.#parts.get(toolCallId);
    if (!part || SETTLED.includes(part.state ?? "")) return;
    const failure = part.approval?.approved === false ? "output-denied" : "output-error";
    const state = "output" in outcome ? "output-available" : failure;
    this.#parts.set(toolCallId, { ...part, state });
    yield { type: `tool-${state}`, toolCallId, ...(state === "output-denied" ? {} : outcome) };
  }

  *follow({ kind, call, reason, approvals = [] }: ControlEvent): Generator<Chunk> {
    if (kind === "ignored") return;
    const errorText = describeReason(reason) ?? reason;
    for (const { id, decision } of approvals)
      if (decision) yield* this.#settle(id, decision === "approve" ? { output: null } : { errorText });
    if (!call) return;
    const id = `${this.#turn}-${call.toolCallId}`;
    const { args = {}, output = null } = this.#isAudited ? call : {};
    if (!this.#parts.has(id)) yield this.#open(id, call.tool, args);
    if (call.status === "succeeded") yield* this.#settle(id, { output });
    if (call.status === "failed" || call.status === "denied") yield* this.#settle(id, { errorText });
  }

  /** The protocol approves only tool calls, so a candidate is put to its requester as a call of "review". */
  *ask(request: ApprovalRequest): Generator<Chunk> {
    const { id, tool, toolCallId, args, candidate, findings, calls, evidence, duplicateOf, expiresAt } = request;
    const partId = tool === undefined ? id : `${this.#turn}-${toolCallId}`;
    yield this.#open(partId, tool ?? "review", tool === undefined ? { candidate, findings, calls } : args);
    yield {
      type: "tool-approval-request",
      toolCallId: partId,
      approvalId: approvalIdOf(request),
      approvalDescriptor: { evidence, duplicateOf, expiresAt },
    };
  }

  /** A client whose parts are all "approval-responded" sends them again, without end. These now wait for others. */
  *acknowledge(): Generator<Chunk> {
    for (const [id, { type, state, input = {} }] of this.#parts)
      if (state === "approval-responded") yield this.#open(id, type.replace(/^tool-/, ""), input);
  }

  *abandon(): Generator<Chunk> {
    for (const id of this.#parts.keys())
      yield* this.#settle(id, { errorText: "The run ended before this had an outcome." });
  }
}
