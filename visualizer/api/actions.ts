// What an operator does to a run, besides deciding its requests. The harness checks each body, and names what is wrong.

import { Hono } from "hono";
import { z } from "zod";
import { json, readJson } from "../../integrations/http/json.ts";
import { isTerminal } from "../../run/states.ts";
import { checked } from "../../runtime/api/access.ts";
import type { Completion, CompletionAnswer } from "../../runtime/api/completions.ts";
import type { ForkOptions } from "../../runtime/api/forks.ts";
import type { AnswerOutcome, ReconcileOutcome, Reconciliation, SteerOutcome } from "../../runtime/api/interventions.ts";
import type { Harness } from "../../runtime/harness.ts";
import { MAX_BODY_BYTES } from "./queries.ts";

/** Each action's body. */
export interface Actions {
  answer: { answer: string; questionNumber?: number };
  steer: { message: string };
  reconcile: Reconciliation;
  complete: { callId: string } & Completion;
  cancel: { note?: string };
  /** Carries on a run that nobody drives. */
  resume: object;
  fork: ForkOptions;
}

export interface Acted {
  answer: AnswerOutcome | SteerOutcome | ReconcileOutcome | CompletionAnswer | "run_ended";
  /** With "invalid": what to mend. */
  defect?: string;
  /** The run that a fork has started. */
  started?: string;
}

type Handlers = { [Name in keyof Actions]: (runId: string, body: Actions[Name]) => Promise<Acted> };

const handlersFor = (harness: Harness): Handlers => ({
  answer: async (runId, { answer, ...options }) => ({ answer: await harness.answer(runId, answer, options) }),
  steer: async (runId, { message }) => ({ answer: await harness.steer(runId, message) }),
  reconcile: async (runId, reconciliation) => ({ answer: await harness.reconcile(runId, reconciliation) }),
  // The token stays in this process, since it would outlive the studio's own.
  async complete(runId, { callId, ...completion }) {
    const token = await harness.completionToken(runId, callId);
    const answer = await harness.complete(token, completion);
    return { answer, defect: answer === "invalid" ? await harness.defectInCompletion(token, completion) : undefined };
  },
  async cancel(runId, options) {
    const { status } = await harness.cancel(runId, options);
    return { answer: isTerminal(status) && status !== "cancelled" ? "run_ended" : "recorded" };
  },
  fork: async (runId, options) => ({ answer: "recorded", started: (await harness.fork(runId, options)).runId }),
  resume: async (runId) => ({ answer: isTerminal((await harness.tree(runId)).status) ? "run_ended" : "recorded" }),
});

export function actionsApi(harness: Harness, carryOn: (runId: string) => void): Hono {
  const app = new Hono();
  for (const [name, handle] of Object.entries(handlersFor(harness)))
    app.post(`/:id/${name}`, async ({ req }) => {
      const runId = req.param("id");
      const body = checked(z.looseObject({}), await readJson(req.raw, MAX_BODY_BYTES), "The body");
      const acted = await handle(runId, body as never);
      if (acted.answer === "recorded") carryOn(acted.started ?? runId);
      return json(acted);
    });
  return app;
}
