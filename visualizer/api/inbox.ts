import { Hono } from "hono";
import { type Change, changesBetween } from "../../base/changes.ts";
import { toJson } from "../../base/json.ts";
import { submitDecision } from "../../integrations/deciding.ts";
import { json, readJson } from "../../integrations/http/json.ts";
import { parseRequestId } from "../../run/approval.ts";
import type { ApprovalRequest } from "../../run/approval-request.ts";
import type { ControlEvent } from "../../run/control-event.ts";
import type { Decision, ListedRequest } from "../../runtime/api/approvals.ts";
import type { Harness } from "../../runtime/harness.ts";
import { correctionOf } from "../decisions.ts";
import { unlessUnreadable } from "../unreadable.ts";
import { gistOf, type Passage } from "./passages.ts";
import { MAX_BODY_BYTES, queryOf } from "./queries.ts";
import { storedRun, Texts } from "./texts.ts";

export type InboxRow = Pick<
  ListedRequest,
  | "id"
  | "kind"
  | "tool"
  | "workflow"
  | "tenant"
  | "requester"
  | "openedAt"
  | "cursor"
  | "quorum"
  | "approvedBy"
  | "ancestors"
> & { /** The start of the arguments, or of the candidate. */ gist: string };

export interface Revision {
  reviewer?: string;
  note?: string;
  /** From what that reviewer was shown to what is asked now. */
  changes: Change[];
}

export interface OpenedRequest {
  /** Left out: it is no longer open. */
  request?: ApprovalRequest;
  /** What the run was asked, and what the model said as it made the call. The digest covers neither. */
  input?: Passage;
  said?: Passage;
  /** If this request takes the place of one that was sent back or corrected. */
  revision?: Revision;
}

const subjectOf = ({ kind, args, candidate }: ApprovalRequest): unknown => (kind === "call" ? args : candidate);

function rowOf(request: ListedRequest): InboxRow {
  const { id, kind, tool, workflow, tenant, requester, openedAt, cursor, quorum, approvedBy, ancestors } = request;
  const gist = gistOf(subjectOf(request));
  return { id, kind, tool, workflow, tenant, requester, openedAt, cursor, quorum, approvedBy, ancestors, gist };
}

const opens = ({ approvals }: ControlEvent, id?: string): boolean =>
  approvals?.some((named) => named.digest && (id === undefined || named.id === id)) === true;

/** What the request that this decision sent back was about, if it was about the same tool or a candidate too. */
function sentBackBy(decision: ControlEvent, events: ControlEvent[], { tool }: ApprovalRequest): string | undefined {
  const id = decision.approvals?.[0]?.id;
  const denied = events.find(({ kind, approvals }) => kind === "denial" && approvals?.[0]?.id === id)?.call;
  if (denied) return denied.tool === tool ? denied.refs.args : undefined;
  return correctionOf(decision)?.from ?? (tool ? undefined : events.find((event) => opens(event, id))?.candidate);
}

/** `events` end with the one that opened the request. Only a decision since the request before can have led to it. */
async function revisionOf(
  texts: Texts,
  events: ControlEvent[],
  request: ApprovalRequest,
): Promise<Revision | undefined> {
  const now = toJson(subjectOf(request));
  const hasSiblings = request.kind === "call" && events.at(-1)?.approvals?.length !== 1;
  const since = events.slice(0, -1).findLastIndex((event) => opens(event));
  for (const event of events.slice(since + 1).reverse()) {
    const { decision, reviewer, changed } = event.approvals?.[0] ?? {};
    if (event.kind !== "transition" || (decision !== "revise" && event.reason !== "candidate_corrected")) continue;
    const refs = [sentBackBy(event, events, request), changed?.to, event.evidence?.note];
    const [from, to, note] = await Promise.all(refs.map((ref) => texts.get(ref)));
    // Of several calls that were revised together, this is the one whose new arguments it has.
    const isAnother = hasSiblings && to !== undefined && changesBetween(toJson(to), now).length > 0;
    if (from !== undefined && !isAnother)
      return { reviewer, note: note as string | undefined, changes: changesBetween(toJson(from), now) };
  }
  return undefined;
}

async function opened(harness: Harness, id: string): Promise<OpenedRequest> {
  const runId = parseRequestId(id)?.runId ?? "";
  const request = (await harness.approvals.list({ runId, limit: 1_000 })).find((open) => open.id === id);
  if (!request) return {};
  const history = (await harness.history(runId).catch(unlessUnreadable)) ?? [];
  const events = history.slice(0, history.findIndex((event) => opens(event, id)) + 1);
  const texts = new Texts(storedRun(harness, runId));
  const replied = events.findLast(({ evidence, attempt }) => evidence?.reply && !attempt?.consulting);
  const [[input], [reply], revision] = await Promise.all([
    texts.passages(events[0]?.evidence?.input, "value"),
    texts.passages(request.kind === "call" ? replied?.evidence?.reply : undefined, "reply"),
    revisionOf(texts, events, request),
  ]);
  const words = reply?.blocks.filter(({ kind }) => kind === "text") ?? [];
  return { request, input, revision, said: words.length > 0 ? { ...reply, blocks: words } : undefined };
}

export function inboxApi(harness: Harness, carryOn: (runId: string) => void): Hono {
  return new Hono()
    .get("/", async ({ req }) => json((await harness.approvals.list(queryOf(req.query()))).map(rowOf)))
    .get("/:id", async ({ req }) => json(await opened(harness, req.param("id"))))
    .post("/:id", async ({ req }) => {
      const id = req.param("id");
      const outcome = await submitDecision(harness, harness, id, (await readJson(req.raw, MAX_BODY_BYTES)) as Decision);
      // A vote that leaves its request open gives the run nothing to do.
      if (outcome.answer === "recorded" && outcome.stillOpen?.id !== id) carryOn(parseRequestId(id)?.runId ?? "");
      return json(outcome);
    });
}
