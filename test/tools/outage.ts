// The support desk, for runs that fail and are forked.

import { reply, type ScriptStep } from "pawl/testing";
import { expect } from "vitest";
import { type DeskOptions, openDesk, refundOf, standingPolicy } from "./desk.ts";

export const OUTAGE = reply.httpError(401);
export const customer = { tenant: "acme", actor: "customer" };

/** A desk whose model says what the test has last told it to. */
export function open(options: DeskOptions = {}) {
  const steps: ScriptStep[] = [];
  const desk = openDesk({ approver: standingPolicy, script: () => steps.shift() ?? "Done.", ...options });
  const say = (...more: ScriptStep[]) => void steps.push(...more);
  const fork = async (runId: string, harness = desk.harness) => harness.wait((await harness.fork(runId)).runId);
  const lastRequest = () => desk.model.calls.at(-1)!.prompt;
  return { ...desk, say, fork, lastRequest };
}

export async function failedAfterRefund(options: DeskOptions = {}, runOptions = {}) {
  const desk = open(options);
  desk.say(refundOf("A"), OUTAGE);
  const first = await desk.run(runOptions);
  expect(first).toMatchObject({ status: "failed", receipts: [{ tool: "refund" }] });
  return { ...desk, first };
}
