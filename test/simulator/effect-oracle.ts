import { isDeepStrictEqual } from "node:util";
import type { Attempt, ControlEvent, RunView } from "pawl";
import type { ToolRun } from "../../tools/tool.ts";
import { ROLLED_BACK } from "../support/transactions.ts";
import type { Case, Dispatch, Write } from "./cases.ts";
import { INJECTED } from "./process.ts";
import type { World } from "./world.ts";

// Looks at each thing that a process does to the outside, at the moment that it does it.

export function beforeHold(world: World, { runId, id, tenant }: Attempt) {
  const subject = world.cases.ofRun(runId);
  const attempt = subject?.attempts.get(id);
  world.check("G1", attempt?.process === world.running, "credit was reserved for an attempt that is not committed");
  world.check("G10", !subject || subject.tenant === tenant, "an attempt is billed to another tenant");
  return attempt;
}

/**
 * No process can know of an end that comes after the store's last answer to it, however long that answer takes to
 * arrive. So a call that begins on such an answer was under way when its root ended. Any other is a violation.
 */
function checkRootLives(world: World, subject: Case | undefined, what: string): void {
  if (!subject?.parent || !subject.root.hasEnded) return;
  const wasUnderWay = world.running.heardAsOf < subject.root.endedAtStep;
  world.check("tree", wasUnderWay, `${subject.key} began ${what} after its root had ended`);
  world.fault(`${what} under way when its root ended`, subject.key);
}

export function beforeModelCall(world: World, subject: Case) {
  checkRootLives(world, subject, "a model call");
  const unsent = [...subject.attempts.values()].filter(({ process, isSent }) => process === world.running && !isSent);
  const attempt = unsent.findLast(({ isHeld }) => isHeld);
  world.check("G1", unsent.length > 0, `${subject.key}: a model call was made that is not committed`);
  world.check("G9", attempt, `${subject.key}: a model call was made without a hold`);
  if (attempt) attempt.isSent = true;
  return attempt;
}

export function beforeToolCall(world: World, { runId, callId }: ToolRun): Dispatch | undefined {
  const subject = world.cases.ofRun(runId);
  checkRootLives(world, subject, "a tool call");
  if (subject) subject.used.toolCalls += 1;
  const dispatches = subject?.dispatches.get(callId);
  const dispatch = dispatches?.findLast(({ process, isRun }) => process === world.running && !isRun);
  world.check("G1", dispatch, `call ${callId} ran without a commit of its own`);
  if (dispatch) dispatch.isRun = true;
  return dispatch;
}

export function beforeWrite(world: World, tool: string, args: unknown, run: ToolRun): Write {
  const write: Write = { tool, args, key: run.idempotencyKey, told: [] };
  const dispatch = beforeToolCall(world, run);
  const subject = world.cases.ofRun(run.runId);
  if (!subject || !dispatch) return write;
  const name = `${subject.key}: ${tool} ${run.callId}`;
  world.check("G1", dispatch.isDurable, `${name} ran on a commit that need not be durable`);
  world.check("G8", dispatch.isLeaseConfirmed, `${name} ran without a look at the lease`);
  // A transaction has begun some time before its tool is called, and can't commit once it has been given up.
  const isTransactional = world.isTransactional(tool);
  const isInTime = isTransactional || world.running.clock.now() < dispatch.deadlineAtMs;
  world.check("G8", isInTime, `${name} began after its deadline`);

  const { decision, saw } = subject.winners.get(dispatch.approvalId ?? "") ?? {};
  const shown = saw?.kind === "call" ? [saw] : (saw?.calls?.filter(({ covered }) => covered) ?? []);
  const wasShown = shown.some((call) => call.tool === tool && isDeepStrictEqual(call.args, args));
  // The oracle of the rules judges these.
  const isByRule = subject.workflow === "ruled" && dispatch.approvalId === undefined;
  world.check(
    "G7",
    isByRule || (decision === "approve" && wasShown),
    `${name} ran, and nobody had approved that very call`,
  );
  const begun = subject.events.find(({ call }) => call?.id === run.callId && call.status === "running");
  world.check("G7", !saw || begun!.at < saw.expiresAt, `${name} was dispatched on an expired approval`);

  const earlier = subject.writes.get(run.callId);
  if (earlier) {
    world.count(`${isTransactional ? "transactional" : "idempotent"} write repeated`);
    world.check("G8", tool === "charge" || isTransactional, `${name} ran twice, and is not idempotent`);
    world.check("G8", earlier.key === write.key, `${name} ran again under another key`);
    return earlier;
  }
  for (const [callId, other] of subject.writes) {
    const isSameApproval = subject.dispatches.get(callId)?.[0]?.approvalId === dispatch.approvalId;
    world.check(
      "G8",
      isByRule || !isSameApproval || other.tool !== tool,
      `${name} ran on an approval that was used up`,
    );
  }
  const keys = world.cases.all.flatMap(({ writes }) => [...writes.values()].map(({ key }) => key));
  world.check("G8", !keys.includes(write.key), `${name} has another call's idempotency key`);
  subject.writes.set(run.callId, write);
  return write;
}

export function checkPublished(world: World, event: ControlEvent): void {
  if (event.kind === "ignored") {
    world.fault(`ignored ${event.trigger}`, event.correlationId);
    return world.checkDiscreet(JSON.stringify(event), "an ignored event");
  }
  const stored = world.cases.ofRun(event.runId)?.events[event.sequence - 1];
  const isStored = stored?.transition === event.transition && stored?.at === event.at;
  world.check("G1", isStored, `${event.correlationId}: event ${event.sequence} was published, and is not stored`);
}

/** A caller is told only of what is stored. */
export function checkTold(world: World, subject: Case, { status, runId }: RunView): void {
  const hasWaited = subject.events.some(({ to }) => to.startsWith("awaiting"));
  const isStored = status === "running" || (status === "waiting" ? hasWaited : status === subject.state);
  world.check(
    "G1",
    runId === subject.runId && isStored,
    `${subject.key} was reported ${status} while ${subject.state}`,
  );
}

/** The only errors are those that the simulator caused. */
export function checkError(world: World, error: unknown): void {
  const { message, stack } = error as Error;
  world.checkDiscreet(message, "an error");
  const isCaused =
    [INJECTED, ROLLED_BACK].some((words) => message.includes(words)) ||
    /^(No answer within|An earlier reservation of run|The shift has no time left)/.test(message);
  world.check("runtime", isCaused, `unexpected ${stack}`);
}
