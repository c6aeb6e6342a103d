import { z } from "zod";
import { factOfRuling, recheck, rulingMistake, rulingSchema } from "../actors/decision.ts";
import { NEVER } from "../actors/user-code.ts";
import { audienceOf, parseRequestId } from "../contract/approval.ts";
import { type ApprovalRequest, type Ruling, type SealedRequest, unseal } from "../contract/approval-request.ts";
import { PawlError } from "../contract/errors.ts";
import type { Fact } from "../contract/events.ts";
import { lazy } from "../contract/lazy.ts";
import type { Caller } from "../contract/scope.ts";
import type { InboxFilter } from "../contract/store.ts";
import { isInvalidated } from "../guards/approval.ts";
import { hasAuthority, type Refusal, refusalOf } from "../guards/standing.ts";
import { checked, nameSchema, pageSchema, seesWholeTenant, type Viewer } from "./access.ts";
import type { Core } from "./core.ts";
import type { Engine } from "./engine.ts";
import { isRunId, type Journal } from "./journal.ts";
import { migrate } from "./migration.ts";

export interface ApprovalQuery {
  runId?: string;
  tenant?: string;
  /** Only requests that this role can decide. */
  role?: string;
  /** Default 100, at most 1,000. A shorter page is the last. */
  limit?: number;
  /** The `cursor` of the last request already seen. */
  after?: string;
}

export type ListedRequest = ApprovalRequest & { cursor: string };

export interface Decision extends Ruling {
  /** The request's own, as the reviewer was shown it. */
  digest: string;
}

export type DecisionAnswer = "recorded" | Refusal;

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

function isShownTo(viewer: Viewer, { run, request }: SealedRequest): boolean {
  return !viewer || seesWholeTenant(viewer) || hasAuthority(request, run, { ...viewer, id: viewer.actor ?? "" });
}

/** Open requests, oldest first. It reads the inbox alone: no record and no payload. */
export async function listApprovals(core: Core, viewer: Viewer, given: ApprovalQuery = {}): Promise<ListedRequest[]> {
  const { limit, after, ...query } = checked(querySchema(), given, "The query");
  const filter = filterFor(viewer, query);
  const listed: ListedRequest[] = [];
  if (filter.audiences?.length === 0 || (query.runId !== undefined && !isRunId(query.runId))) return listed;
  for (let page = { limit, after }; page.limit > 0; ) {
    const rows = await core.store.inbox(filter, page);
    for (const { id, body, cursor } of rows) {
      try {
        const sealed: SealedRequest = JSON.parse(body);
        const request = unseal(sealed);
        if (Date.parse(request.expiresAt) > core.now() && isShownTo(viewer, sealed))
          listed.push({ ...request, cursor });
      } catch {
        core.report(
          new PawlError("record_corrupt", `Request ${id} can't be read, and is left out of the inbox. It will expire.`),
        );
      }
    }
    page = { limit: rows.length < page.limit ? 0 : limit - listed.length, after: rows.at(-1)?.cursor };
  }
  return listed;
}

/** In a caller's view the reviewer is that caller, whatever the decision says. */
function withReviewer(viewer: Caller, decision: Partial<Decision>): unknown {
  if (viewer.actor === undefined) throw new PawlError("forbidden", "Only a person can decide. Give `as` an actor.");
  return { ...decision, reviewer: { id: viewer.actor, roles: viewer.roles, tenant: viewer.tenant } };
}

export async function decide(
  engine: Engine,
  viewer: Viewer,
  requestId: string,
  given: Partial<Decision>,
): Promise<DecisionAnswer> {
  const { core } = engine;
  const decision = checked(decisionSchema(), viewer ? withReviewer(viewer, given) : given, "The decision");
  const { runId = "", number = 0 } = parseRequestId(requestId) ?? {};
  let answer: DecisionAnswer = "not_found";

  async function eventFor(journal: Journal): Promise<Fact | undefined> {
    const fact = factOfRuling(journal, number, decision.digest, decision);
    const standing = (event: typeof fact): DecisionAnswer => {
      const [context, timed] = [journal.record.context, { ...event, atMs: core.now() }];
      return refusalOf(context, timed) ?? (event !== fact && isInvalidated(context, timed) ? "stale" : "recorded");
    };
    answer = viewer && viewer.tenant !== journal.record.context.run.tenant ? "not_found" : standing(fact);
    const request = journal.record.context.requests?.find((open) => open.number === number);
    if (answer !== "recorded" || !request) return answer === "not_found" ? undefined : fact;

    const mistake = rulingMistake(decision, request, journal.record.context);
    if (mistake) throw new PawlError("invalid_argument", `The decision is not valid, so nothing was done. ${mistake}`);
    if (decision.decision !== "approve") return fact;
    await migrate(journal);
    const rechecked = { ...fact, ...(await recheck(journal.job(NEVER), request)) };
    answer = standing(rechecked);
    return rechecked;
  }

  const submitted = await engine.submit(runId, eventFor);
  if (!submitted) return "not_found";
  // Valid when it was looked at, but a deadline came first.
  return !submitted.applied && (answer as DecisionAnswer) === "recorded" ? "expired" : answer;
}
