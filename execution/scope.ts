import { type Awaitable, whenReady } from "../base/awaitable.ts";
import { withLazyFields } from "../base/lazy.ts";
import { type Parser, parse, type Schema } from "../base/schemas/schema.ts";
import { type BudgetLine, SHARED_LINES } from "../run/budget.ts";
import { describeReason } from "../run/reasons.ts";
import type { Failure, Ref, RunContext } from "../run/record.ts";
import type { Reason } from "../run/result.ts";
import type { RunInfo, Scope } from "../run/scope.ts";
import { CallHistory } from "./calls/history.ts";
import { receiptsIn } from "./calls/reports.ts";
import type { Execution, Reader } from "./execution.ts";
import { wholeInput } from "./thread/chat.ts";
import { scrub, within } from "./user-code.ts";

// A run's stored values, as its workflow's functions are given them.

type Holder = Pick<Execution, "payloads" | "services" | "signal">;

export function parserOf(execution: Holder, schema: Schema | undefined): Parser {
  return (source) => (schema ? within(execution, () => parse(schema, source)) : { ok: true, value: source });
}

export function readAs(execution: Holder, ref: Ref, schema: Schema | undefined): Awaitable<unknown> {
  return execution.payloads.getParsed(ref, parserOf(execution, schema));
}

export function infoOf({ context: { run }, signal }: Execution): RunInfo {
  const { id: runId, tenant, actor, thread } = run;
  const info = { runId, tenant, actor, roles: [...(run.roles ?? [])], signal };
  return thread === undefined ? info : { ...info, thread };
}

/** The input as the workflow's functions are given it. */
export function inputAt(execution: Execution, ref: Ref): Awaitable<unknown> {
  const input = readAs(execution, ref, execution.definition.options.input);
  return execution.context.run.chat ? whenReady(input, (own) => wholeInput(execution, own)) : input;
}

export async function answersOf({ context, payloads }: Reader): Promise<Scope["answers"]> {
  const answers = [];
  for (const { question, answer } of context.answers ?? []) {
    answers.push({ question: await payloads.get<string>(question.text), answer: await payloads.get<string>(answer) });
  }
  return answers;
}

export async function steersOf({ context: { steers = [] }, payloads }: Reader): Promise<string[]> {
  return Promise.all(steers.map(async (ref) => payloads.get<string>(ref)));
}

export async function scopeOf(execution: Execution): Promise<Scope> {
  const { context, definition, payloads } = execution;
  const previous = context.outputs.at(-1);
  if (context.package || previous) await payloads.load([context.input, context.package?.data, previous]);
  const scope: Scope = {
    ...infoOf(execution),
    input: context.input && (await inputAt(execution, context.input)),
    context: context.package && (await payloads.get(context.package.data)),
    previous: previous && (await readAs(execution, previous, definition.stages[context.outputs.length - 1]?.output)),
    answers: context.answers ? await answersOf(execution) : [],
    steers: context.steers ? await steersOf(execution) : [],
    route: context.route?.name,
    receipts: [],
  };
  if (!context.wrote) return scope;
  const history = await CallHistory.of(execution);
  return withLazyFields(scope, { receipts: await history.collect(receiptsIn) });
}

/** A longer job needs more of these. More repairs or replays would seldom help. */
const GROWING_LINES: readonly BudgetLine[] = [...SHARED_LINES, "activeMs", "compactions"];

function adviceOn(line: BudgetLine, { run }: RunContext): string {
  if (!GROWING_LINES.includes(line)) return `The budget for ${line} is spent.`;
  const [root] = run.ancestors ?? [];
  const raise = `The budget for ${line} is spent. To allow more, raise \`budget.${line}\``;
  if (!root || !(SHARED_LINES as readonly string[]).includes(line)) return `${raise}.`;
  return `${raise} in "${root.workflow}", which this run has a share of, or in the \`asTool\` that started it.`;
}

export async function reasonOf(execution: Reader & Pick<Execution, "services">, failure: Failure): Promise<Reason> {
  const { code, cause, exhausted } = failure;
  const detail = failure.detail && scrub(execution.services, await execution.payloads.get<string>(failure.detail));
  const sentences = [
    describeReason(code),
    detail === describeReason(code) ? undefined : detail,
    exhausted && adviceOn(exhausted, execution.context),
  ];
  const message = sentences.filter(Boolean).join(" ") || `The check "${code}" failed.`;
  return { code, message, ...(cause && { cause }), ...(exhausted && { exhausted }) };
}
