import type { ApprovalRequest } from "../../../run/approval-request.ts";
import { RECALL_TOOL } from "../../../run/conversation/cuts.ts";
import type { AwaitedCall, RunView, Wait } from "../../../run/result.ts";
import type { PendingCall } from "../../../runtime/api/stream-extras/items.ts";
import type { Chunk } from "./chunk.ts";
import type { ChatCall, ChatEvent } from "./client-calls.ts";
import { approvalIdOf, callIdBelow, descendantIn, parseApprovalId } from "./ids.ts";
import type { UiPart } from "./input.ts";
import { outputIn } from "./outputs.ts";
import type { Words } from "./words.ts";
import { describeForRequester, NOT_KNOWN, type WriteStatus } from "./writes.ts";

// The AI SDK's client goes by `providerExecuted`. A part without it is the page's to run: `onToolCall` is asked, and once
// all such parts of the last step have outputs, the client sends them, again after every reply. So a part is without it
// only from the end of the stream that offers its call until the stream that answers its output.

const SETTLED = ["output-available", "output-error", "output-denied"];

type Steps = Pick<Words, "lastStep" | "openCardStep">;
type Outcome = { output: unknown } | { errorText: string };
type Part = UiPart & { step: number };

/** A call that the page has to run, and the id of its part. */
type Offer = AwaitedCall & { partId: string };

function partsIn(held: UiPart[]): Map<string, Part> {
  const parts = new Map<string, Part>();
  let step = 0;
  for (const part of held) {
    if (part.type === "step-start") step += 1;
    if (part.toolCallId) parts.set(part.toolCallId, { ...part, step });
  }
  return parts;
}

/** Keeps a message's tool parts in step with the run. What the client holds decides only what is not sent again. */
export class ToolParts {
  readonly #parts: Map<string, Part>;
  /** By the run's own id for a call. */
  readonly #partIds = new Map<string, string>();
  readonly #underWay = new Map<string, ChatCall>();
  /** The calls that are Pawl's own business: a fallback's child run, and the model's reading of what was compacted. */
  readonly #hidden = new Set<string>();
  readonly #isAudited: boolean;
  readonly #steps: Steps;
  #turn = 0;

  constructor(held: UiPart[], isAudited: boolean, steps: Steps) {
    this.#parts = partsIn(held);
    this.#isAudited = isAudited;
    this.#steps = steps;
  }

  /** Providers reuse their ids from one turn to the next. */
  nextTurn(): void {
    this.#turn += 1;
  }

  #idOf({ id, toolCallId }: Pick<ChatCall, "id" | "toolCallId">): string {
    const partId = this.#partIds.get(id) ?? (descendantIn(id) ? id : `${this.#turn}-${toolCallId}`);
    this.#partIds.set(id, partId);
    return partId;
  }

  /** Says which part each write has, since a page doesn't know the run's own ids for calls. */
  withPartIds(writes: WriteStatus[]): WriteStatus[] {
    return writes.map((write) => {
      const partId = this.#partIds.get(write.callId) ?? "";
      return { ...write, toolCallId: this.#parts.has(partId) ? partId : undefined };
    });
  }

  #inputOf({ args = {}, byClient }: Pick<ChatCall, "args" | "byClient">): unknown {
    return byClient?.args ?? (this.#isAudited ? args : {});
  }

  #outputOf({ output, byClient }: ChatCall): unknown {
    if (byClient) return byClient.result ?? null;
    return this.#isAudited ? (output ?? null) : null;
  }

  /** With a `token`, the call is the page's to run. */
  #open(toolCallId: string, toolName: string, input: unknown, token?: string): Chunk {
    const { approval } = this.#parts.get(toolCallId) ?? {};
    const providerExecuted = token === undefined;
    const step = this.#steps.lastStep;
    this.#parts.set(toolCallId, { type: `tool-${toolName}`, input, approval, providerExecuted, step });
    const offered = token !== undefined && { providerMetadata: { pawl: { token } } };
    return { type: "tool-input-available", toolCallId, toolName, input, providerExecuted, ...offered };
  }

  /** The client would add a second part for one that it has in an earlier step. */
  *#show(partId: string, toolName: string, input: unknown): Generator<Chunk> {
    const { lastStep } = this.#steps;
    if ((this.#parts.get(partId)?.step ?? lastStep) === lastStep) yield this.#open(partId, toolName, input);
  }

  /** The page's own output settles nothing, since the run may have had another first, or have given up. */
  #isSettled(toolCallId: string): boolean {
    const part = this.#parts.get(toolCallId);
    return part !== undefined && SETTLED.includes(part.state ?? "") && !part.preliminary && !outputIn(part);
  }

  *#settle(toolCallId: string, outcome: Outcome): Generator<Chunk> {
    const part = this.#parts.get(toolCallId);
    if (!part || this.#isSettled(toolCallId)) return;
    const failure = part.approval?.approved === false ? "output-denied" : "output-error";
    const state = "output" in outcome ? "output-available" : failure;
    this.#parts.set(toolCallId, { ...part, state, preliminary: false, providerExecuted: true });
    const takenBack = part.providerExecuted === false && { providerExecuted: true };
    yield { type: `tool-${state}`, toolCallId, ...(state === "output-denied" ? {} : { ...outcome, ...takenBack }) };
  }

  /** A reviewer may have revised the arguments since the client got them, unless it holds the request that let them run. */
  #lacksInput(partId: string, requestId: string | undefined): boolean {
    const part = this.#parts.get(partId);
    if (!part) return true;
    if (this.#isSettled(partId) || requestId === undefined) return false;
    return parseApprovalId(part.approval?.id ?? "").requestId !== requestId;
  }

  *follow(event: ChatEvent, isDeclined: boolean): Generator<Chunk> {
    const { kind, call, trigger, approvals = [] } = event;
    if (call && (call.tool === RECALL_TOOL || trigger === "fallback.delegated")) this.#hidden.add(call.id);
    if (kind === "ignored" || (call && this.#hidden.has(call.id))) return;
    // The page's call gets its part when it is offered, or when it has an outcome.
    if (call && !(call.byClient && call.status === "pending")) {
      const id = this.#idOf(call);
      const requestId = call.status === "running" ? approvals[0]?.id : undefined;
      if (this.#lacksInput(id, requestId)) yield* this.#show(id, call.tool, this.#inputOf(call));
    }
    yield* this.followBelow(event, isDeclined);
  }

  /** It makes no part. A descendant's call has one only if it was put to the requester. */
  *followBelow({ kind, call, reason, approvals = [] }: ChatEvent, isDeclined: boolean): Generator<Chunk> {
    if (kind === "ignored") return;
    const errorText = describeForRequester(reason, isDeclined) ?? reason;
    for (const { id, decision } of approvals)
      if (decision) yield* this.#settle(id, decision === "approve" ? { output: null } : { errorText });
    if (!call) return;
    const id = this.#idOf(call);
    if (call.status === "pending") this.#underWay.set(call.id, call);
    else this.#underWay.delete(call.id);
    if (call.status === "succeeded") yield* this.#settle(id, { output: this.#outputOf(call) });
    const own = call.byClient?.result;
    if (call.status === "failed" || call.status === "denied")
      yield* this.#settle(id, { errorText: typeof own === "string" ? own : errorText });
  }

  *progress(callId: string, output: unknown): Generator<Chunk> {
    const toolCallId = this.#partIds.get(callId);
    if (toolCallId !== undefined && !this.#isSettled(toolCallId))
      yield { type: "tool-output-available", toolCallId, output, preliminary: true };
  }

  /** The protocol approves only tool calls, so a candidate is put to its requester as a call of "review". */
  *ask(requests: ApprovalRequest[], pending: PendingCall[]): Generator<Chunk> {
    const cards = requests.flatMap((request) => {
      const call = pending.find(({ approvalId }) => approvalId === request.id);
      const partId = call ? this.#idOf(call) : request.id;
      const { state, approval } = this.#parts.get(partId) ?? {};
      // Asking again would undo a click that is made while this streams.
      return state === "approval-requested" && approval?.id === approvalIdOf(request) ? [] : { partId, request };
    });
    // The client sends its responses only once no part of the last step is without an outcome.
    const isInTheWay = ([id, { step, providerExecuted, state }]: [string, Part]): boolean =>
      step === this.#steps.lastStep &&
      providerExecuted === true &&
      !state?.startsWith("approval-") &&
      !this.#isSettled(id);
    const others = [...this.#parts].filter(([id]) => !cards.some(({ partId }) => partId === id));
    if (cards.length > 0 && others.some(isInTheWay)) yield* this.#steps.openCardStep();
    for (const { partId, request } of cards) {
      const { tool, args, candidate, findings, calls, evidence, duplicateOf, expiresAt } = request;
      yield this.#open(partId, tool ?? "review", tool === undefined ? { candidate, findings, calls } : args);
      yield {
        type: "tool-approval-request",
        toolCallId: partId,
        approvalId: approvalIdOf(request),
        approvalDescriptor: { evidence, duplicateOf, expiresAt },
      };
    }
  }

  /** The calls of the run and its descendants that wait for the caller's page. */
  forClient({ runId, pending = [] }: RunView & Wait): Offer[] {
    return pending.flatMap((awaited) => {
      const call = this.#underWay.get(
        awaited.runId === runId ? awaited.callId : callIdBelow(awaited.runId, awaited.callId),
      );
      return call?.byClient && awaited.token !== undefined ? { ...awaited, partId: this.#idOf(call) } : [];
    });
  }

  /** A call that the page already has is not offered again, or `onToolCall` would run it twice. */
  *offer(offers: Offer[]): Generator<Chunk> {
    for (const { partId, tool, args, token } of offers) {
      const { providerExecuted, state } = this.#parts.get(partId) ?? {};
      if (providerExecuted !== false || state !== "input-available") yield this.#open(partId, tool, args, token);
    }
  }

  /**
   * Shows the calls that wait for someone else. Not while the requester has one to decide, since the client sends its
   * responses only once no part of the step is without an outcome.
   */
  *await(pending: PendingCall[]): Generator<Chunk> {
    for (const call of pending.filter(({ id }) => !descendantIn(id))) {
      const id = this.#idOf(call);
      if (!this.#parts.has(id)) yield this.#open(id, call.tool, this.#inputOf(call));
    }
    // A page may have written an output of its own on a call that the server runs.
    for (const call of this.#underWay.values())
      if (this.#isSettled(this.#idOf(call))) yield* this.#show(this.#idOf(call), call.tool, this.#inputOf(call));
    // A client whose parts are all "approval-responded" sends them again, without end.
    for (const [id, { type, state, input = {} }] of this.#parts)
      if (state === "approval-responded") yield* this.#show(id, type.replace(/^tool-/, ""), input);
  }

  /** Takes back the page's outputs that this stream has had no news of, so that they are not sent again. */
  *acknowledge(): Generator<Chunk> {
    for (const [id, part] of this.#parts) {
      const { token, errorText, output = null } = outputIn(part) ?? {};
      if (token !== undefined) yield* this.#settle(id, errorText === undefined ? { output } : { errorText });
    }
  }

  /** An unknown write may be repeated or reconciled, so its part is left open until the message ends. */
  *settleWrites(writes: WriteStatus[]): Generator<Chunk> {
    for (const { callId, status } of writes) {
      const id = this.#partIds.get(callId) ?? "";
      if (status === "unknown") yield* this.#settle(id, { errorText: NOT_KNOWN });
      const part = this.#parts.get(id);
      if (status !== "done" || !part || (part.state === "output-available" && !part.preliminary)) continue;
      // Its receipt came after it was given up, or ruled out.
      this.#parts.set(id, { ...part, state: undefined });
      yield* this.#settle(id, { output: null });
    }
  }

  *abandon(): Generator<Chunk> {
    yield* this.acknowledge();
    for (const id of this.#parts.keys())
      yield* this.#settle(id, { errorText: "The run ended before this had an outcome." });
  }
}
