import { z } from "zod";
import { correctionIn } from "../../actors/validation/correction.ts";
import { PawlError, unless } from "../../base/errors.ts";
import { lazy } from "../../base/lazy.ts";
import { factOfRuling, objectionTo, recheck, rulingSchema } from "../../execution/decision.ts";
import { NEVER } from "../../execution/user-code.ts";
import { isInvalidated } from "../../guards/approval.ts";
import { hasAuthority, type Refusal, refusalOf } from "../../guards/standing.ts";
import type { InboxEntry, InboxFilter, Page } from "../../persistence/ports/store.ts";
import { audienceOf, expiryOf, parseRequestId } from "../../run/approval.ts";
import { type ApprovalRequest, fromInboxBody, type InboxBody, type Ruling } from "../../run/approval-request.ts";
import type { Fact } from "../../run/events.ts";
import type { ToolCall } from "../../run/result.ts";
import type { Caller } from "../../run/scope.ts";
import type { Coordinator } from "../driver/coordinator.ts";
import { migrate } from "../driver/migration.ts";
import { isRunId, WorkingCopy } from "../driver/working-copy.ts";
import type { Environment } from "../environment.ts";
import { openDescendants } from "../family/relatives.ts";
import { checked, nameSchema, pageSchema, seesWholeTenant, type Viewer } from "./access.ts";
import { readInbox } from "./inbox.ts";

export interface ApprovalQuery {
  /** The requests of this run and of its descendants. */
  runId?: string;
  tenant?: string;
  /** Only requests that this role can decide. */
  role?: string;
  /** Default 100, at most 1,000. A shorter page is the last. */
  limit?: number;
  /** The `cursor` of the last request already seen. */
  after?: string;
}

export type ListedRequest<Call = ToolCall> = ApprovalRequest<Call> & { cursor: string };

export interface Decision extends Ruling {
  /** The request's own, as the reviewer was shown it. */
  digest: string;
}

export type DecisionAnswer = "recorded" | "invalid" | Refusal;

const querySchema = lazy(() =>
  z.strictObject({
    runId: z.string().optional(),
    tenant: nameSchema().optional(),
    role: nameSchema().optional(),
    ...pageSchema().shape,
  }),
);
const decisionSchema = lazy(() =>
  rulingSchema()
    .extend({ digest: z.string().max(200) })
    .strict(),
);

function filterFor(viewer: Viewer, { runId, tenant, role }: ApprovalQuery): InboxFilter {
  const asked = role === undefined ? undefined : [audienceOf({ role }, undefined)];
  if (!viewer) return { runId, tenant, audiences: asked };
  const own = [
    audienceOf({ by: "requester" }, viewer.actor),
    ...(viewer.roles ?? []).map((held) => audienceOf({ role: held }, undefined)),
  ];
  const audiences = seesWholeTenant(viewer) ? asked : own.filter((audience) => asked?.includes(audience) ?? true);
  return { runId, tenant: viewer.tenant ?? "", audiences };
}

function isShownTo(viewer: Viewer, { run, request }: InboxBody): boolean {
  return !viewer || seesWholeTenant(viewer) || hasAuthority(request, run, { ...viewer, id: viewer.actor ?? "" });
}

/** The store can't leave out a request that has expired, nor one that the viewer made and so may not decide. */
function requestIn(env: Environment, viewer: Viewer, { id, body }: InboxEntry): ApprovalRequest | undefined {
  try {
    const stored: InboxBody = JSON.parse(body);
    return expiryOf(stored.request) <= env.now() || !isShownTo(viewer, stored) ? undefined : fromInboxBody(stored);
  } catch {
    env.report(
      new PawlError("record_corrupt", `Request ${id} can't be read, and is left out of the inbox. It will expire.`),
    );
    return undefined;
  }
}

async function pageOf(env: Environment, viewer: Viewer, filter: InboxFilter, page: Page): Promise<ListedRequest[]> {
  const listed: ListedRequest[] = [];
  for await (const row of readInbox(env.store, filter, page)) {
    const request = requestIn(env, viewer, row);
    if (request && listed.push({ ...request, cursor: row.cursor }) === page.limit) break;
  }
  return listed;
}

async function descendantsOf(env: Environment, runId: string | undefined): Promise<WorkingCopy[]> {
  if (runId === undefined) return [];
  const copy = await WorkingCopy.open(env, runId).catch(unless("record_corrupt", "format_too_new"));
  return copy ? openDescendants(copy) : [];
}

/** Open requests, oldest first. Without a `runId` it reads the inbox alone: no record and no payload. */
export async function listApprovals(
  env: Environment,
  viewer: Viewer,
  given: ApprovalQuery = {},
): Promise<ListedRequest[]> {
  const { limit, after, ...query } = checked(querySchema(), given, "The query");
  const filter = filterFor(viewer, query);
  if (filter.audiences?.length === 0 || (query.runId !== undefined && !isRunId(query.runId))) return [];
  const filters = [filter, ...(await descendantsOf(env, query.runId)).map(({ runId }) => ({ ...filter, runId }))];
  const pages = await Promise.all(filters.map((each) => pageOf(env, viewer, each, { limit, after })));
  const placeOf = ({ openedAt, runId }: ListedRequest): string => `${openedAt} ${runId}`;
  const listed = pages.flat();
  if (pages.length > 1) listed.sort((a, b) => Number(placeOf(a) > placeOf(b)) - Number(placeOf(a) < placeOf(b)));
  return listed.slice(0, limit);
}

/** In a caller's view the reviewer is that caller, whatever the decision says. */
function withReviewer(viewer: Caller, decision: Partial<Decision>): unknown {
  if (viewer.actor === undefined) throw new PawlError("forbidden", "Only a person can decide. Give `as` an actor.");
  return { ...decision, reviewer: { id: viewer.actor, roles: viewer.roles, tenant: viewer.tenant } };
}

function unanswered(why: string | undefined): PawlError {
  return new PawlError("check_unavailable", `Nothing was decided, and the request is still open, so try again. ${why}`);
}

/** What a decision would come to. `fact` is left out where the run is not to hear of it. */
interface Judged {
  answer: DecisionAnswer;
  fact?: Fact;
  defect?: string;
}

async function judge(copy: WorkingCopy, viewer: Viewer, number: number, decision: Decision): Promise<Judged> {
  const fact = factOfRuling(copy, number, decision.digest, decision);
  const timed = (event: typeof fact) => ({ ...event, atMs: copy.env.now() });
  if (viewer && viewer.tenant !== copy.record.context.run.tenant) return { answer: "not_found" };
  // Someone who has approved may still correct, so this is not taken for their second vote.
  const refusal = refusalOf(
    copy.record.context,
    timed({ ...fact, value: decision.value === undefined ? undefined : "" }),
  );
  const request = copy.record.context.requests?.find((open) => open.number === number);
  if (refusal === "not_found") return { answer: refusal };
  if (refusal || !request) return { answer: refusal ?? "recorded", fact };

  const objection = objectionTo(decision, request, copy.record.context);
  if (objection)
    throw new PawlError("invalid_argument", `The decision is not valid, so nothing was done. ${objection}`);
  if (decision.decision !== "approve" && decision.args === undefined) return { answer: "recorded", fact };
  await migrate(copy);
  const { defect, value, terms, ...correction } = await correctionIn(copy.execution(NEVER), request, decision);
  if (correction.unanswered) throw unanswered(defect);
  if (defect !== undefined) return { answer: "invalid", defect };
  if (decision.decision !== "approve") return { answer: "recorded", fact };

  const rechecked = { ...fact, value, terms, ...(await recheck(copy.execution(NEVER), request, value)) };
  const why = rechecked.hardFailure && (await copy.payloads.get<string>(rechecked.hardFailure.detail ?? ""));
  if (rechecked.unanswered) throw unanswered(why);
  if (value && rechecked.hardFailure) return { answer: "invalid", defect: why };
  const { context } = copy.record;
  const answer =
    refusalOf(context, timed(rechecked)) ?? (isInvalidated(context, timed(rechecked)) ? "stale" : "recorded");
  return { answer, fact: rechecked };
}

function decisionOf(viewer: Viewer, given: Partial<Decision>): Decision {
  return checked(decisionSchema(), viewer ? withReviewer(viewer, given) : given, "The decision");
}

export async function decide(
  coordinator: Coordinator,
  viewer: Viewer,
  requestId: string,
  given: Partial<Decision>,
): Promise<DecisionAnswer> {
  const decision = decisionOf(viewer, given);
  const { runId = "", number = 0 } = parseRequestId(requestId) ?? {};
  let judged: Judged = { answer: "not_found" };
  const submitted = await coordinator.submit(runId, async (copy) => {
    judged = await judge(copy, viewer, number, decision);
    return judged.fact;
  });
  if (!submitted) return judged.answer === "invalid" ? "invalid" : "not_found";
  // Valid when it was looked at, but a deadline came first.
  return !submitted.applied && judged.answer === "recorded" ? "expired" : judged.answer;
}

/** Tries a decision on a copy of the run that is never stored. */
export async function defectIn(
  env: Environment,
  viewer: Viewer,
  requestId: string,
  given: Partial<Decision>,
): Promise<string | undefined> {
  const decision = decisionOf(viewer, given);
  const { runId = "", number = 0 } = parseRequestId(requestId) ?? {};
  const copy = await WorkingCopy.open(env, runId);
  return copy && (await judge(copy, viewer, number, decision)).defect;
}
