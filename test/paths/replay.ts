import { type ControlEvent, createHarness, type Harness, type RunView } from "pawl";
import { faultyStore, scriptedModel } from "pawl/testing";
import type { LedgerStore, StoreWithLedger } from "../../persistence/ports/ledger.ts";
import { StandInDatabase } from "../support/transactions.ts";
import { APPROVE_UNCHECKED } from "./call-cues.ts";
import type { Act, Path } from "./cue.ts";
import { START_MS } from "./graph.ts";
import { Prompter } from "./prompter.ts";
import { LEASE_MS, type Setting } from "./settings.ts";
import { workflowFor } from "./workflow.ts";

/** Makes a path happen to a real run, and gives what the store then says of it. */
export async function replay(
  store: StoreWithLedger,
  setting: Setting,
  path: Path,
): Promise<{ history: ControlEvent[]; result: RunView }> {
  const prompter = new Prompter(path);
  const database = new StandInDatabase(store);
  let nowMs = START_MS;
  let version = 1;
  let straggler: Prompter["held"];

  function boot() {
    const connection = faultyStore(store);
    const { ledger } = connection;
    const reserve: LedgerStore["reserve"] = async (...hold) =>
      (await prompter.ask<boolean>("ledger")) && ledger.reserve!(...hold);
    connection.ledger = { ...ledger, reserve };
    connection.transactions = database.connect(async (request, _, perform) => {
      if (request === "begin") await prompter.ask("database");
      return perform();
    });
    const harness = createHarness({
      workflows: [workflowFor(setting, version, () => prompter)],
      store: connection,
      model: scriptedModel(() => prompter.ask("model")),
      async approver() {
        const answer = await prompter.ask<"pending" | typeof APPROVE_UNCHECKED>("approver");
        prompter.isCheckAway = answer === APPROVE_UNCHECKED;
        return answer === APPROVE_UNCHECKED ? "approve" : answer;
      },
      resolve: () => prompter.askIfCued("resolve"),
      breaker: setting.breaker && { failures: 1, coolDownMs: LEASE_MS },
      // No timer ever fires, so a worker that is held back renews no lease, and a deadline waits for `work`.
      clock: { now: () => nowMs, after: () => () => {} },
      leaseMs: LEASE_MS,
      onEvent: (event) => prompter.hear(event),
      onError: (error) => prompter.fail(error),
    });
    return { connection, harness };
  }

  function restart(): Harness {
    process.connection.kill();
    process = boot();
    return process.harness;
  }

  async function perform(act: Act): Promise<unknown> {
    const { harness } = process;
    switch (act.kind) {
      case "cancel":
        return harness.cancel(runId);
      case "answer":
        return harness.answer(runId, `Answer ${++answers}`);
      case "reconcile":
        return harness.reconcile(runId, { callId: act.callId, happened: act.happened });
      case "steer":
        return harness.steer(runId, "Be brief.");
      case "complete":
        return harness.complete(prompter.tokens.get(act.callId)!, act.completion);
      case "release":
        return prompter.child(act.child).release(act.fate);
      case "receipt":
        return straggler?.give("done");
      case "wake":
        return harness.work({ once: true });
      case "stall":
        return (process = boot()).harness.work({ once: true });
      case "crash":
        return restart().work({ once: true });
      case "decide": {
        const { id, digest } = (await harness.approvals.list({ runId })).find(({ id }) =>
          id.endsWith(`.${act.request}`),
        )!;
        version = act.afterDeploy ?? version;
        prompter.isBlocked = act.isBlocked === true;
        const { decision, reviewer, value } = act;
        const ruling = { digest, decision, reviewer, value, note: "Mind the tone.", to: "legal" };
        return (act.afterDeploy ? restart() : harness).approvals.decide(id, ruling);
      }
    }
  }

  let answers = 0;
  let process = boot();
  const { runId } = await process.harness.start("walk", "the request", { actor: "requester" });
  for (const { before, after, edgesBefore } of prompter.beats.filter((beat) => beat.after.cue?.act)) {
    const { effect } = before.record;
    await prompter.until(() => prompter.committedEdges >= edgesBefore && (!effect || prompter.held !== undefined));
    const { held } = prompter;
    prompter.held = undefined;
    prompter.beats.shift();
    nowMs = after.cue?.atMs ?? nowMs;
    // `work` goes on to drive the run, so it is the act's edges that are waited for.
    perform(after.cue!.act!).catch((error: unknown) => prompter.fail(error));
    await prompter.until(() => prompter.committedEdges >= edgesBefore + after.edges.length);
    if (after.straggler && !before.straggler) straggler = held;
    if (effect?.id === after.record.effect?.id) held?.carryOn();
  }
  await prompter.until(() => prompter.committedEdges >= prompter.expected.length);
  const ended = { history: await process.harness.history(runId), result: await process.harness.get(runId) };
  process.connection.kill();
  return ended;
}
