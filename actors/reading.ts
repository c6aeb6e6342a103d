import type { Awaitable } from "../contract/awaitable.ts";
import { describeReason } from "../contract/reasons.ts";
import type { Failure, Ref } from "../contract/record.ts";
import type { Reason } from "../contract/result.ts";
import { type Parser, parse, type Schema } from "../contract/schema.ts";
import type { RunInfo, Scope } from "../contract/scope.ts";
import { receiptsOf } from "./call-reports.ts";
import type { Job } from "./job.ts";
import { turnsOf } from "./transcript.ts";
import { scrub, within } from "./user-code.ts";

// A run's stored values, as its workflow's functions are given them.

type Holder = Pick<Job, "payloads" | "services" | "signal">;

export function parserOf(job: Holder, schema: Schema | undefined): Parser {
  return (source) => (schema ? within(job, () => parse(schema, source)) : { ok: true, value: source });
}

export function readAs(job: Holder, ref: Ref, schema: Schema | undefined): Awaitable<unknown> {
  return job.payloads.getParsed(ref, parserOf(job, schema));
}

export function infoOf({ context: { run }, signal }: Job): RunInfo {
  return { runId: run.id, tenant: run.tenant, actor: run.actor, roles: [...(run.roles ?? [])], signal };
}

export async function answersOf({ context, payloads }: Job): Promise<Scope["answers"]> {
  const answers = [];
  for (const { question, answer } of context.answers ?? []) {
    answers.push({ question: await payloads.get<string>(question.text), answer: await payloads.get<string>(answer) });
  }
  return answers;
}

export async function scopeOf(job: Job): Promise<Scope> {
  const { context, definition, payloads } = job;
  const previous = context.outputs.at(-1);
  if (context.package || previous) await payloads.load([context.input, context.package?.data, previous]);
  const { runId, tenant, actor, roles, signal } = infoOf(job);
  return {
    runId,
    tenant,
    actor,
    roles,
    signal,
    input: context.input && (await readAs(job, context.input, definition.options.input)),
    context: context.package && (await payloads.get(context.package.data)),
    previous: previous && (await readAs(job, previous, definition.stages[context.outputs.length - 1]?.output)),
    answers: context.answers ? await answersOf(job) : [],
    route: context.route?.name,
    receipts: context.wrote ? await receiptsOf(job, await turnsOf(job)) : [],
  };
}

export async function reasonOf(job: Pick<Job, "payloads" | "services">, failure: Failure): Promise<Reason> {
  const { code, cause, exhausted } = failure;
  const detail = failure.detail && scrub(job.services, await job.payloads.get<string>(failure.detail));
  const sentences = [
    describeReason(code),
    detail === describeReason(code) ? undefined : detail,
    exhausted && `The budget for ${exhausted} is spent.`,
  ];
  const message = sentences.filter(Boolean).join(" ") || `The check "${code}" failed.`;
  return { code, message, ...(cause && { cause }), ...(exhausted && { exhausted }) };
}
