import { messageOf } from "../../base/errors.ts";
import type { RunStatus } from "../../run/states.ts";
import type { Decision, DecisionAnswer } from "../../runtime/api/approvals.ts";
import type { Client } from "../../runtime/api/client.ts";
import type { Completion, CompletionAnswer } from "../../runtime/api/completions.ts";
import type { AnswerOutcome, SteerOutcome } from "../../runtime/api/interventions.ts";

/** What a run's actor takes. Each event stands for the harness's call of that name. `id` comes back in the reply. */
export type RunCommand<GivenDecision = Decision> = { id?: string } & (
  | ({ type: "decide"; requestId: string } & GivenDecision)
  | { type: "answer"; answer: string; questionNumber?: number }
  | { type: "steer"; message: string }
  | ({ type: "complete"; token: string } & Completion)
  | { type: "cancel"; note?: string }
);

interface Answers {
  decide: DecisionAnswer;
  answer: AnswerOutcome;
  steer: SteerOutcome;
  complete: CompletionAnswer;
  /** The run's status afterwards. */
  cancel: RunStatus;
}

type Verb = keyof Answers;

/** What became of one command: the call's answer, or what it threw, in a form that can be persisted. */
export type RunReply = { type: "run.replied"; id?: string } & (
  | { [To in Verb]: { to: To; answer: Answers[To]; error?: undefined } }[Verb]
  | { to: Verb; answer?: undefined; error: { code: string; message: string } }
);

export const VERBS = ["decide", "answer", "steer", "complete", "cancel"] as const satisfies Verb[];

export type Commanded<GivenDecision = Decision> = Pick<Client, "answer" | "steer" | "complete" | "cancel"> & {
  approvals: Pick<Client<GivenDecision>["approvals"], "decide">;
};

/** Fields that a call doesn't know are passed on, so that the harness names a misspelt one. */
async function answerTo(runs: Commanded, runId: string, { id: _id, ...command }: RunCommand): Promise<Answers[Verb]> {
  if (command.type === "steer") return runs.steer(runId, command.message);
  if (command.type === "decide") {
    const { type: _type, requestId, ...decision } = command;
    return runs.approvals.decide(requestId, decision);
  }
  if (command.type === "answer") {
    const { type: _type, answer, ...options } = command;
    return runs.answer(runId, answer, options);
  }
  if (command.type === "complete") {
    const { type: _type, token, ...completion } = command;
    return runs.complete(token, completion);
  }
  const { type: _type, ...options } = command;
  return (await runs.cancel(runId, options)).status;
}

/** It never rejects: one bad command must not end the actor. */
export async function replyTo(runs: Commanded, runId: string, command: RunCommand): Promise<RunReply> {
  const reply = { type: "run.replied", to: command.type, id: command.id } as const;
  try {
    return { ...reply, answer: await answerTo(runs, runId, command) } as RunReply;
  } catch (error) {
    const { code } = Object(error) as { code?: unknown };
    return { ...reply, error: { code: typeof code === "string" ? code : "unexpected", message: messageOf(error) } };
  }
}
