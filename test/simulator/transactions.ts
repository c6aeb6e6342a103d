import { ToolFailure, type TransactionalRun, type TransactionStore } from "pawl";
import { StandInDatabase } from "../support/transactions.ts";
import type { Case, Write } from "./cases.ts";
import { beforeWrite } from "./effect-oracle.ts";
import type { Surroundings } from "./outside.ts";
import type { Process } from "./process.ts";
import { TOOL_MS } from "./workflows.ts";
import { ADDRESS, type World } from "./world.ts";

/** The database of the transactional tools, which is a stand-in, and the oracle of what they commit to it. */
export class Bank {
  readonly #world: World;
  readonly #surroundings: Surroundings;
  readonly #database: StandInDatabase;

  constructor(world: World, surroundings: Surroundings) {
    this.#world = world;
    this.#surroundings = surroundings;
    this.#database = new StandInDatabase(world.store);
  }

  /** Both requests of a transaction travel as the process's other calls to the store do, and meet the same faults. */
  connect(process: Process): TransactionStore {
    const world = this.#world;
    return this.#database.connect(async (request, { runId }, perform) => {
      const land = async () => {
        const [end] = await Promise.allSettled([perform()]);
        this.#noteRows();
        if (end.status === "rejected") world.fault("commit of a transaction refused", process.name);
        else if (end.value !== undefined) world.count("receipt found in the store");
        this.#imperil(process, request === "begin" ? "before a transaction" : "after a transaction");
        return end;
      };
      const end = await process.send(`${request} a transaction`, land, [runId]);
      if (end.status === "rejected") throw end.reason;
      return end.value;
    });
  }

  /** Transactions are few, so they get trouble in every seed. A pause ends in time for a commit that may come too late. */
  #imperil(process: Process, moment: string): void {
    if (process.isDead || !this.#world.isStormy) return;
    const fate = this.#world.random.weighted({ none: 8, crash: 1, pause: 1 });
    if (fate === "crash") process.crash(moment);
    if (fate === "pause") process.pause(moment, 2.3);
  }

  #noteRows(): void {
    for (const [subject, callId] of this.#database.rows.splice(0)) this.#noteRow(subject as Case, callId as string);
  }

  #noteRow(subject: Case, callId: string): void {
    const write = subject.writes.get(callId) as Write;
    const status = subject.events.findLast(({ call }) => call?.id === callId)?.call?.status;
    this.#world.log(`${subject.key} ${callId} is committed`);
    this.#world.count("transaction committed");
    this.#world.check("G8", !write.happened, `${subject.key}: ${callId} was committed twice`);
    this.#world.check("G8", status !== "failed", `${subject.key}: ${callId} was committed after it had failed`);
    write.happened = true;
    subject.chat?.checkWrite(subject, callId);
  }

  async transact(name: string, args: unknown, run: TransactionalRun): Promise<unknown> {
    const world = this.#world;
    const subject = world.cases.ofRun(run.runId);
    beforeWrite(world, name, args, run);
    const fate = world.random.weighted({ succeeds: 14, declines: 1.5, throws: 1.5 });
    world.log(`${world.running.name}: ${subject?.key} ${run.callId} ${name} ${fate}`);
    await run.tx.query("INSERT", [subject, run.callId]);
    this.#imperil(world.running, "in a transaction");
    await this.#surroundings.take(TOOL_MS, "in a write");
    if (fate === "declines") throw new ToolFailure("Declined.");
    if (fate === "throws") throw new Error(`No account of ${ADDRESS}`);
    return { done: args };
  }
}
