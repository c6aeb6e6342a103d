import type { Configuration } from "../../execution/configuration.ts";
import { CallHistory } from "../../execution/calls/history.ts";
import { ceilingAfter, type Limits, limitsFor } from "../../execution/compaction/limits.ts";
import { planCuts } from "../../execution/compaction/plan.ts";
import { textToSummarise } from "../../execution/compaction/summary.ts";
import type { ClearedRequest, Execution } from "../../execution/execution.ts";
import { nameOf } from "../../execution/output-limit.ts";
import { remaining } from "../../run/budget.ts";
import type { Fact } from "../../run/events.ts";
import { type Cut, SUMMARISER } from "../../run/record.ts";
import { BYTES_PER_TOKEN, estimateInputTokens } from "../../transport/token-estimate.ts";
import type { BuiltRequest } from "./request.ts";

/** Of the limit: what the text to be summarised may take. */
const TO_SUMMARISE = 0.8;

/** After a summary has failed, the run makes this many model calls before it asks for another. */
const CALLS_WITHOUT_SUMMARY = 10;

/** Receipts stay word for word: also those of tools that only an earlier turn had, and what children that wrote gave. */
async function writeToolsOf(execution: Execution, { tools }: Configuration): Promise<string[]> {
  const earlier = ((await execution.thread?.())?.log.turns ?? []).flatMap(({ writes }) => [...writes.values()]);
  const own = execution.context.childCount
    ? (await CallHistory.of(execution)).turns().flatMap(({ calls }) => calls)
    : [];
  const hasWritten = (name: string): boolean =>
    earlier.some(({ child }) => child) || own.some(({ tool, child }) => tool === name && child?.writes);
  const writers = tools.filter(({ name, risk, child }) => (child ? hasWritten(name) : risk !== "read"));
  return [...new Set([...writers.map(({ alias }) => alias), ...earlier.map(({ tool }) => tool)])];
}

/** A summary must leave calls for the work itself, and twice as many if the request could be sent as it is. */
function maySummarise({ context }: Execution, { tools }: Configuration, isNeeded: boolean): boolean {
  const { compaction: { forgoneAt = -Infinity } = {}, spent } = context;
  const forWork = (tools.length > 0 ? 2 : 1) * (isNeeded ? 1 : 2);
  return remaining(context, "modelCalls") > forWork && (spent.modelCalls ?? 0) >= forgoneAt + CALLS_WITHOUT_SUMMARY;
}

async function cutsFor(
  execution: Execution,
  configuration: Configuration,
  { lists }: BuiltRequest,
  sizes: Limits & { size: number; wasRefused: boolean },
): Promise<Cut[] | undefined> {
  if (!lists || sizes.size <= sizes.limit) return undefined;
  // Messages are left out with no summary only if the request can't be sent otherwise.
  const mayDrop = sizes.size > sizes.hardLimit || maySummarise(execution, configuration, false);
  const cuts = planCuts({ ...sizes, lists, mayDrop, writeTools: await writeToolsOf(execution, configuration) });
  const at = (await execution.thread?.())?.log.length;
  return cuts?.map((cut) => (cut.of === "thread" ? { ...cut, at } : cut));
}

function isCompacted({ definition }: Execution): boolean {
  return definition.options.compaction !== false && definition.options.compaction !== null;
}

/** The compaction that this request should have before it is sent, if it should have one. */
export async function oversize(
  execution: Execution,
  configuration: Configuration,
  built: BuiltRequest,
): Promise<Fact<"request.oversized"> | undefined> {
  const { context, payloads } = execution;
  const { model, request, lists } = built;
  if (!lists || !isCompacted(execution)) return undefined;
  const size = estimateInputTokens(request);
  const limits = limitsFor(execution, model, request.maxOutputTokens);
  // A request that is only larger than is wanted can still be sent.
  if (remaining(context, "compactions") === 0 && size <= limits.hardLimit) return undefined;
  const wasRefused = context.failure?.code === "request_too_large";
  const cuts = await cutsFor(execution, configuration, built, { ...limits, size, wasRefused });
  const [first] = cuts ?? [];
  if (!cuts || !first) return undefined;
  if (first.dropTo === 0 || !maySummarise(execution, configuration, true)) return { type: "request.oversized", cuts };

  const task = first.of === "run" ? request.messages.slice(0, request.known?.bodyAt) : [];
  const bytes = Math.min(limits.hardLimit, 2 * limits.limit) * TO_SUMMARISE * BYTES_PER_TOKEN;
  const text = textToSummarise(task, lists[first.of].messages.slice(0, first.dropTo), bytes);
  return { type: "request.oversized", cuts, toSummarise: payloads.put(text) };
}

/** For a provider's refusal of this request as too large. It gives no ceiling if nothing could be compacted. */
export function shrinkerOf(
  execution: Execution,
  configuration: Configuration,
  built: BuiltRequest,
): ClearedRequest["shrink"] {
  const { context } = execution;
  const { model, request } = built;
  return async (window) => {
    if (!isCompacted(execution)) return undefined;
    const size = estimateInputTokens(request);
    const ceiling = { model: nameOf(model), tokens: ceilingAfter(context, model, size, window) };
    if (context.consulting === SUMMARISER) return ceiling;
    const lowered = { ...execution, context: { ...context, compaction: { ...context.compaction, ceiling } } };
    const limits = limitsFor(lowered, model, request.maxOutputTokens);
    return (await cutsFor(execution, configuration, built, { ...limits, size, wasRefused: true })) && ceiling;
  };
}
