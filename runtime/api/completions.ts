import { isError, messageOf, PawlError } from "../../base/errors.ts";
import { isObject } from "../../base/json.ts";
import { MAX_FAILURE_CHARACTERS } from "../../base/limits.ts";
import { describeDefects } from "../../base/schemas/schema.ts";
import { CallHistory } from "../../execution/calls/history.ts";
import { keepResult } from "../../execution/calls/outputs.ts";
import { readArgs } from "../../execution/calls/vetting.ts";
import { configScopeOf, configure } from "../../execution/configuration.ts";
import { errorText, isStoreFault, keepOutput, NEVER, within } from "../../execution/user-code.ts";
import type { CallOutcome } from "../../run/events.ts";
import type { Call } from "../../run/record.ts";
import { isTerminal } from "../../run/states.ts";
import { assertWithinLimits } from "../../run/stored/encoding.ts";
import { isTokenOf, parseToken } from "../../run/token.ts";
import { isWrite } from "../../run/turn.ts";
import { findTool, type RegisteredTool } from "../../tools/registry.ts";
import type { Coordinator } from "../driver/coordinator.ts";
import { migrate } from "../driver/migration.ts";
import { WorkingCopy } from "../driver/working-copy.ts";
import type { Environment } from "../environment.ts";
import { canSee, type Viewer } from "./access.ts";

/** With `error`, the call surely had no effect, and the model is shown the text. */
export type Completion = { output: unknown; error?: undefined } | { error: string; output?: undefined };

export type CompletionAnswer = "recorded" | "already_completed" | "invalid" | "expired" | "not_found";

/** What a completion would come to. `outcome` is left out where the run is not to hear of it. */
interface Judged {
  answer: CompletionAnswer;
  outcome?: CallOutcome;
  defect?: string;
}

const invalid = (defect: string): Judged => ({ answer: "invalid", defect });

async function toolOf(copy: WorkingCopy, call: Call): Promise<RegisteredTool | undefined> {
  await migrate(copy);
  if (!copy.definition) return undefined;
  try {
    return findTool((await configure(configScopeOf(copy.execution(NEVER)))).tools, call.tool);
  } catch (error) {
    const why = errorText(copy.env.services, error);
    throw new PawlError("config_unavailable", `The tool could not be had, so nothing was recorded. Try again. ${why}`);
  }
}

async function readOutput(copy: WorkingCopy, call: Call, given: unknown): Promise<Judged> {
  const { payloads, env } = copy;
  const tool = await toolOf(copy, call);
  try {
    assertWithinLimits(given);
    // The work was done, so its receipt is kept although a deploy has taken the tool away.
    if (!tool) {
      const result = keepOutput({ payloads, services: env.services }, given);
      return { answer: "recorded", outcome: { callId: call.id, status: "succeeded", result } };
    }
    const execution = copy.execution(NEVER);
    const parsed = (await within(execution, () => tool.parseOutput?.(given))) ?? { ok: true, value: given };
    if (!parsed.ok) return invalid(describeDefects(parsed.defects, "output"));
    const args = await readArgs(execution, tool, call.args ?? call.input);
    return { answer: "recorded", outcome: await keepResult(execution, tool, call, args, parsed.value) };
  } catch (error) {
    if (isStoreFault(error)) throw error;
    return invalid(errorText(env.services, error));
  }
}

function readCompletion(copy: WorkingCopy, call: Call, given: unknown): Promise<Judged> | Judged {
  const shape = "A completion is either { output } or { error }, with nothing beside it.";
  if (!isObject(given)) return invalid(shape);
  const { output, error, ...rest } = given;
  const hasOutput = output !== undefined || (error === undefined && "output" in given);
  if (Object.keys(rest).length > 0 || hasOutput === (error !== undefined)) return invalid(shape);
  if (hasOutput) return readOutput(copy, call, output);
  const text = isError(error) ? messageOf(error) : error;
  if (typeof text !== "string" || text === "") return invalid("`error` must be a text that says why nothing happened.");
  const result = copy.payloads.put(text.slice(0, MAX_FAILURE_CHARACTERS));
  return { answer: "recorded", outcome: { callId: call.id, status: "failed", result } };
}

/** The run has ended, so only its log can say whether the token has come back since. */
async function hasComeLate(copy: WorkingCopy, callId: string): Promise<boolean> {
  const events = await copy.storedEvents();
  return events.some(
    ({ kind, trigger, call }) => kind === "ignored" && trigger === "call.completed" && call?.id === callId,
  );
}

async function judge(copy: WorkingCopy, viewer: Viewer, token: string, given: unknown): Promise<Judged> {
  const { state, context } = copy.record;
  const { callId = "" } = parseToken(token) ?? {};
  if (!isTokenOf(context.run, callId, token) || !canSee(viewer, context.run)) return { answer: "not_found" };
  if (copy.payloadsErased) return { answer: "expired" };
  const turns = (await CallHistory.of({ context, payloads: copy.payloads })).turns();
  const call = turns.flatMap(({ calls }) => calls).findLast(({ id }) => id === callId);
  if (!call?.deferral || call.dispatches === undefined) return { answer: "not_found" };
  if (call.completed || call.status === "succeeded") return { answer: "already_completed" };
  // An operator may have been wrong to rule a write out. Any other failure is final.
  if (call.status === "failed" && !call.reconciled) return { answer: "expired" };
  if (isTerminal(state) && !isWrite(call)) return { answer: "expired" };
  if (isTerminal(state) && (await hasComeLate(copy, callId))) return { answer: "already_completed" };
  const judged = await readCompletion(copy, call, given);
  return call.reconciled && judged.outcome?.status === "failed" ? { answer: "already_completed" } : judged;
}

export async function complete(
  coordinator: Coordinator,
  viewer: Viewer,
  token: string,
  given: Completion,
): Promise<CompletionAnswer> {
  let judged: Judged = { answer: "not_found" };
  const submitted = await coordinator.submit(parseToken(token)?.runId ?? "", async (copy) => {
    judged = await judge(copy, viewer, token, given);
    const signature = judged.outcome && viewer?.actor && copy.payloads.put(viewer.actor);
    return judged.outcome && { type: "call.completed", outcome: judged.outcome, signature };
  });
  // A deadline came first, or the run has ended. A write's receipt is then kept in its history.
  return submitted && !submitted.applied ? "expired" : judged.answer;
}

/** Tries a completion on a copy of the run that is never stored. */
export async function defectInCompletion(
  env: Environment,
  viewer: Viewer,
  token: string,
  given: Completion,
): Promise<string | undefined> {
  const copy = await WorkingCopy.open(env, parseToken(token)?.runId ?? "");
  return copy && (await judge(copy, viewer, token, given)).defect;
}
