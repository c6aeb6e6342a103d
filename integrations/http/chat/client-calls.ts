import type { AuditedCall, ControlEvent } from "../../../run/control-event.ts";
import type { StreamItem } from "../../../runtime/api/interleaver.ts";
import type { Extra } from "../../../runtime/api/stream-extras/items.ts";
import type { Visit } from "../endpoint.ts";
import { unlessMissing } from "../exposure.ts";
import { callIdBelow } from "./ids.ts";

export interface ChatCall extends AuditedCall {
  /** Set if the caller's own page runs the call. The page has had these or given them, so they are not redacted. */
  byClient?: { args?: unknown; result?: unknown };
}

export type ChatEvent = ControlEvent & { call?: ChatCall };

/** Tells which calls of a run and its descendants are for the caller's page: those that start without running here. */
export class ClientCalls {
  readonly #visit: Visit;
  readonly #rootId: string;
  readonly #isByClient = new Map<string, boolean>();
  #isRequester: Promise<boolean> | undefined;

  constructor(visit: Visit, rootId: string) {
    this.#visit = visit;
    this.#rootId = rootId;
  }

  async *markIn(items: AsyncIterable<StreamItem<Extra>>): AsyncGenerator<StreamItem<Extra>> {
    for await (const item of items)
      yield item.type === "event" ? { ...item, event: await this.#mark(item.event) } : item;
  }

  async #mark(event: ControlEvent): Promise<ChatEvent> {
    const { runId, call } = event;
    if (!call) return event;
    const key = callIdBelow(runId, call.id);
    if (!this.#isByClient.has(key))
      this.#isByClient.set(key, call.status === "pending" && !call.child && (await this.#isOwn()));
    if (!this.#isByClient.get(key)) return event;
    const { args, result = "" } = call.refs;
    const values = await this.#visit.tenantView().payloads(runId, [args, result]);
    return { ...event, call: { ...call, byClient: { args: values[args], result: values[result] } } };
  }

  /** An admin may read a user's chat, and the admin's browser must not run that user's tools. */
  #isOwn(): Promise<boolean> {
    this.#isRequester ??= this.#visit.requesterView().tree(this.#rootId).catch(unlessMissing).then(Boolean);
    return this.#isRequester;
  }
}
