import { stringify } from "../../../base/json.ts";
import type { ApprovalRequest } from "../../../run/approval-request.ts";
import type { ControlEvent } from "../../../run/control-event.ts";
import type { RunView } from "../../../run/result.ts";
import type { StreamItem } from "../../../runtime/api/interleaver.ts";
import type { Extra, PendingCall } from "../../../runtime/api/stream-extras/items.ts";
import { isSdkTool } from "../../../tools/tool.ts";
import type { Visit } from "../endpoint.ts";
import { isAudited, type ShownRun, showRun } from "../views.ts";
import type { Chunk } from "./chunk.ts";
import type { ChatEvent } from "./client-calls.ts";
import { Declines } from "./declines.ts";
import type { Descendants } from "./descendants.ts";
import type { UiPart } from "./input.ts";
import { ToolParts } from "./tool-parts.ts";
import { Words } from "./words.ts";
import {
  DECLINED,
  describeRefusal,
  describeWrite,
  isAsProposed,
  noteOnAnswer,
  type WriteStatus,
  Writes,
} from "./writes.ts";

/** The data parts of Pawl's messages, for `UIMessage<unknown, ChatData>`. */
export type ChatData = {
  /** Text that a check may yet refuse. It is emptied when it is withdrawn, and when it becomes a text part. */
  draft: { text: string };
  /** How each write stood when the stream ended. Left out if there was none. */
  writes: WriteStatus[];
  /** How the run stood when the stream ended. */
  run: ShownRun;
  /** Marks a step that Pawl began for approval cards. There is nothing in it to show. */
  cards: Record<string, never>;
};

/** What is read when a message ends. */
export interface Ending {
  run: RunView;
  /** The writes of the turns that this one replaced. */
  dropped: WriteStatus[];
  /** Those that the caller, as the run's requester, has to decide. */
  requests?: ApprovalRequest[];
  below?: Descendants;
}

const asText = (value: unknown): string => (typeof value === "string" ? value : stringify(value));

function closingWords(run: RunView): string | undefined {
  if (run.status === "accepted") return asText(run.value);
  if (run.status === "degraded") return `${run.notice}\n\n${asText(run.partial)}`;
  if (run.status === "transferred") return `This request was handed over to ${run.owner}.`;
  return run.status === "waiting" && run.on === "clarification" ? run.question : undefined;
}

/** What a page that shows only text has to be told, whatever the model said. */
function noticesOn(run: RunView, writes: WriteStatus[], isDeclined: boolean): string[] {
  if (run.status === "accepted" && writes.every(isAsProposed)) return [];
  const notices = writes.map(describeWrite);
  const note = noteOnAnswer(run);
  if (note !== undefined) notices.push(describeRefusal("approval_refused", note, isDeclined));
  const isForApproval = run.status === "waiting" && run.on === "approval";
  if (isForApproval && !writes.some(({ status }) => status === "waiting"))
    notices.push("This is waiting for a person's decision.");
  const isForWork = run.status === "waiting" && run.on === "completion";
  if (isForWork && !writes.some(({ status }) => status === "running"))
    notices.push("This is waiting for work that is still under way.");
  return notices;
}

/** Whether text that a model has written whole is sure to be its answer. */
function isFinalAsWritten({ exposed }: Visit["settings"], { workflow, workflowVersion }: ControlEvent): boolean {
  const definition = exposed.get(workflow)?.definition;
  const stage = definition?.stages.at(-1);
  // The handler has only the newest version, and an older one may have had checks.
  if (!stage || definition?.version !== workflowVersion) return false;
  // What a model says before a tool that its provider runs is streamed, and then turns out to be no part of the answer.
  const hasProviderTool = Object.values(definition.options.tools ?? {}).some(
    (tool) => isSdkTool(tool) && tool.type === "provider",
  );
  return stage.checks.length === 0 && !stage.output && !hasProviderTool;
}

/** Writes the items of a run's stream as the chunks of one assistant message. */
export class MessageWriter {
  readonly #visit: Pick<Visit, "detail" | "settings">;
  readonly #words: Words;
  readonly #tools: ToolParts;
  readonly #writes = new Writes();
  readonly #declines = new Declines();
  /** Whether the run ended because its requester declined the answer. */
  #isDeclined = false;
  #pending: PendingCall[] = [];

  constructor(visit: Pick<Visit, "detail" | "settings">, held: UiPart[]) {
    this.#visit = visit;
    this.#words = new Words(held);
    this.#tools = new ToolParts(held, isAudited(visit.detail), this.#words);
  }

  *take(item: StreamItem<Extra>): Generator<Chunk> {
    if (item.type === "event") yield* this.#follow(item.event);
    else if (item.type === "text" || item.type === "reasoning") this.#words.hear(item.type, item.text);
    else if (item.type === "source") this.#words.cite(item.source);
    else if (item.type === "withdrawn") yield* this.#words.withdraw();
    else if (item.type === "current") yield* this.#words.flush();
    else if (item.type === "progress") yield* this.#tools.progress(item.callId, item.value);
    else if (item.type === "pending") this.#pending = item.calls;
  }

  *#follow(event: ChatEvent): Generator<Chunk> {
    const { kind, reason, attempt, call } = event;
    if (attempt?.provisional) yield* this.#words.begin(isFinalAsWritten(this.#visit.settings, event));
    if (kind === "transition" && reason === "calls_proposed") {
      this.#tools.nextTurn();
      yield* this.#words.keep();
    }
    // The provider ran this one itself, within the step that its reply is about to end.
    if (call && event.trigger === "model.replied") yield* this.#words.openStep();
    const isDeclined = this.#declines.follow(event);
    if (event.outcome) this.#isDeclined = isDeclined;
    this.#writes.follow(event, isDeclined);
    yield* this.#tools.follow(event, isDeclined);
  }

  *finish(ending: Ending): Generator<Chunk> {
    const { run, dropped, below = { events: [], pending: [], denials: [] } } = ending;
    for (const event of below.events) {
      const isDeclined = this.#declines.follow(event);
      this.#writes.follow(event, isDeclined);
      yield* this.#tools.followBelow(event, isDeclined);
    }
    this.#pending = [...this.#pending, ...below.pending];
    this.#writes.await(this.#pending);
    const own = this.#writes.statusesIn({ receipts: run.receipts, denials: [...run.denials, ...below.denials] });
    const shown = showRun(run, this.#visit.detail);
    if (run.status !== "running") yield* this.#close(ending, own);
    const writes = [...dropped, ...this.#tools.withPartIds(own)];
    if (writes.length > 0) yield { type: "data-writes", id: "writes", data: writes };
    yield { type: "data-run", id: "run", data: shown };
    const hasWords = closingWords(run) !== undefined;
    if (run.status === "waiting") yield { type: "finish", finishReason: hasWords ? "stop" : "tool-calls" };
    else if (hasWords) yield { type: "finish", finishReason: run.status === "accepted" ? "stop" : "other" };
    else if (run.status !== "running")
      yield { type: "error", errorText: this.#isDeclined ? DECLINED : shown.reason?.message };
  }

  *#close({ run, dropped, requests = [] }: Ending, own: WriteStatus[]): Generator<Chunk> {
    const words = closingWords(run);
    if (run.status !== "accepted") yield* this.#words.abandon();
    yield* this.#tools.settleWrites(own);
    // A question ends the message, so the page's calls are left to the one that follows its answer.
    const offers = run.status === "waiting" && words === undefined ? this.#tools.forClient(run) : [];
    yield* this.#tools.ask(requests, this.#pending);
    yield* this.#tools.offer(offers);
    if (run.status !== "waiting") yield* this.#tools.abandon();
    else if (requests.length === 0) yield* this.#tools.await(this.#pending);
    yield* this.#tools.acknowledge();
    if (words !== undefined) yield* this.#words.conclude(words);
    // The requester's response goes on with this very message, where a notice would stay after it had ceased to be true.
    const notices = requests.length + offers.length === 0 ? noticesOn(run, [...dropped, ...own], this.#isDeclined) : [];
    if (notices.length > 0) yield* this.#words.notice(notices.join("\n\n"));
  }

  /** Ends a message whose run could not be followed any further. */
  *breakOff(errorText: string): Generator<Chunk> {
    yield* this.#words.abandon();
    yield { type: "error", errorText };
  }
}
