import { requestIdOf } from "../../../run/approval.ts";
import type { ControlEvent } from "../../../run/control-event.ts";

/** Tells a requester's own no from a reviewer's. The run has one code for both, and an event's names are redacted. */
export class Declines {
  /** The requests that were put to the requester. */
  readonly #own = new Set<string>();

  /** Takes each event in order, and says whether it tells of something that the requester declined. */
  follow({ runId, reason, approvals = [], facts }: ControlEvent): boolean {
    for (const { number, by } of facts?.requests ?? [])
      if (by === "requester") this.#own.add(requestIdOf(runId, number));
    return reason === "approval_refused" && approvals.some(({ id }) => this.#own.has(id));
  }
}
