import { deriveCalls, reviewTerms } from "../../../actors/validation/review.ts";
import { acceptanceFor } from "../../../execution/acceptance.ts";
import { runChecks } from "../../../execution/checks.ts";
import { recheck } from "../../../execution/decision.ts";
import type { Execution } from "../../../execution/execution.ts";
import { readAs } from "../../../execution/scope.ts";
import { askedIn } from "../../../machines/step-facts.ts";
import { DEFAULT_ROLE, digestOf } from "../../../run/approval.ts";
import type { AskedRequest } from "../../../run/control-event.ts";
import type { Fact } from "../../../run/events.ts";
import type { OpenRequest, Ref, Terms } from "../../../run/record.ts";
import { contrastOf, Divergence } from "./divergence.ts";
import { firstUnused, requestIn, type Outcome, type Step, type Tape } from "./tape.ts";

// What reviewers decided and requesters answered. It counts again only for the very thing that they were asked, and
// only if the replay asks the same people.

type Decided = Fact<"approval.decided">;

const keyOf = ({ kind, tool, subject, plan, isRepeat, role = DEFAULT_ROLE, by }: AskedRequest): string =>
  JSON.stringify([kind, tool, subject, plan, isRepeat, by ?? role]);

async function termsFor(execution: Execution, value: Ref): Promise<Terms> {
  const acceptance = acceptanceFor(execution);
  const { checks, output } = acceptance;
  const findings = await runChecks(execution, checks, await execution.payloads.text(value), output);
  const derived = await deriveCalls(execution, acceptance, () => readAs(execution, value, output));
  return reviewTerms(execution, acceptance, value, findings, derived);
}

export class RecordedPeople {
  readonly #tape: Tape;
  readonly #requests: { asked: AskedRequest; opening: Step }[];
  readonly #announcements: Map<number, Step[]>;
  /** For a recorded request's number, that of the replay's request which stands for it. */
  readonly #standIns = new Map<number, number>();
  /** For each step that has an answer, the question. */
  readonly #questions = new Map<Step, Ref | undefined>();

  constructor(tape: Tape) {
    this.#tape = tape;
    this.#requests = tape.steps.flatMap((opening) =>
      opening.events.flatMap(({ facts }) => facts?.requests ?? []).map((asked) => ({ asked, opening })),
    );
    this.#announcements = tape.indexBy((step) => (step.kind === "fetched" ? requestIn(step) : undefined));
    let question: Ref | undefined;
    for (const step of tape.steps) {
      if (step.first.trigger === "clarification.answered") this.#questions.set(step, question);
      question = step.events.findLast(({ facts }) => facts?.question)?.facts?.question ?? question;
    }
  }

  #counterpartOf({ number }: OpenRequest): AskedRequest | undefined {
    return this.#requests.find(({ asked }) => this.#standIns.get(asked.number) === number)?.asked;
  }

  /** Pairs a request that has just been opened, if it was recorded, and moves the tape's mark there. */
  follow(request: OpenRequest): void {
    if (this.#counterpartOf(request)) return;
    const key = keyOf(askedIn(request));
    const found = this.#requests.find(({ asked }) => !this.#standIns.has(asked.number) && keyOf(asked) === key);
    if (!found) return;
    this.#standIns.set(found.asked.number, request.number);
    this.#tape.pass(found.opening);
  }

  /** Whether nobody decided it in the recorded run either: it is still open there, or it expired. */
  wasLeftOpen(request: OpenRequest): boolean {
    const { number = 0 } = this.#counterpartOf(request) ?? {};
    const { requests = [], lapsed = {} } = this.#tape.original?.record.context ?? {};
    return lapsed[number] === "expired" || requests.some((open) => open.number === number);
  }

  async unrecorded({ payloads }: Execution, request: OpenRequest): Promise<Divergence> {
    const shown = async ({ subject, role = DEFAULT_ROLE, by, isRepeat }: AskedRequest): Promise<object> => ({
      reviewer: by ?? role,
      subject: await payloads.get(subject),
      isRepeat,
    });
    const now = askedIn(request);
    const nearest = this.#requests.find(
      ({ asked }) => !this.#standIns.has(asked.number) && asked.kind === now.kind && asked.tool === now.tool,
    );
    const what = now.tool === undefined ? "this candidate" : `this call of ${now.tool}`;
    const contrast = nearest && contrastOf(await shown(nearest.asked), await shown(now));
    const lack = this.#counterpartOf(request) ? "too few decisions" : "no decision";
    return new Divergence("approval", `The recording has ${lack} on ${what}.`, contrast);
  }

  /** What the approver answered when it was told of this request. */
  async announce(execution: Execution, request: OpenRequest): Promise<Outcome> {
    const number = this.#counterpartOf(request)?.number;
    if (number === undefined) throw await this.unrecorded(execution, request);
    const step = firstUnused(this.#announcements.get(number));
    const notified: Fact = { type: "approver.notified", request: request.number };
    if (!step) return { fact: notified };
    const { trigger } = this.#tape.use(step).first;
    if (trigger === "approval.decided") return { fact: (await this.decisionIn(execution, step)) ?? notified, step };
    if (trigger !== "approver.failed") return { fact: notified, step };
    const reasons = step.events.map(({ reason }) => reason);
    const code = (["no_approver", "approver_unavailable"] as const).find((each) => reasons.includes(each));
    return { fact: { type: "approver.failed", request: request.number, code: code ?? "approver_error" }, step };
  }

  /** Undefined unless the replay has that request open. The hard checks are asked again, as they are of any approval. */
  async decisionIn(execution: Execution, step: Step): Promise<Decided | undefined> {
    const { context, payloads } = execution;
    const number = this.#standIns.get(requestIn(step) ?? 0);
    const request = context.requests?.find((open) => open.number === number);
    if (!request) return undefined;
    const {
      approvals: [{ decision } = {}] = [],
      evidence: { signature, note, args, value } = {},
      transition,
    } = step.first;
    const roles = transition?.endsWith("Overreach") ? [] : [request.gate.role ?? DEFAULT_ROLE];
    const reviewer = signature && { id: await payloads.get<string>(signature), tenant: context.run.tenant, roles };
    return {
      type: "approval.decided",
      request: request.number,
      digest: digestOf(context.run, request),
      decision: decision as Decided["decision"],
      reviewer: reviewer || undefined,
      signature,
      note,
      args,
      value,
      to: decision === "transfer" ? this.#tape.original?.record.context.failure?.owner : undefined,
      terms: value && transition === "reviewCorrection" ? await termsFor(execution, value) : undefined,
      ...(decision === "approve" && (await recheck(execution, request, value))),
    };
  }

  /** Undefined unless the replay is asking that question. */
  answerIn({ context }: Execution, step: Step): Fact | undefined {
    const { answer = "", signature } = step.first.evidence ?? {};
    if (!context.question || context.question.text !== this.#questions.get(step)) return undefined;
    return { type: "clarification.answered", answer, signature, number: context.spent.clarifications };
  }
}
