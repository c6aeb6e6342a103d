import type { EventEmitter } from "node:events";
import type { Redis } from "ioredis";
import { PawlError } from "../../contract/errors.ts";
import { Tasks } from "../../contract/tasks.ts";
import { addressOf, type Client, describeFailure, evaluate, isCluster, masterOf, mastersOf, within } from "./client.ts";
import { Confirmer, type Trace } from "./confirmer.ts";
import type { Script } from "./scripts/script.ts";
import { PROOF_IN_WORDS, type Proof, survey } from "./survey.ts";

interface Settings {
  ownsClient: boolean;
  allowVolatile: boolean;
  timeoutMs: number;
}

/** The slowest link on which a large write still has time to arrive. */
const CHARACTERS_PER_MS = 2_000;

const UNTOUCHED = "Nothing was written.";
const UNKNOWN = "The write may or may not be stored.";

/** A Redis deployment: checked before it is written to, never waited for without end, and failing as `PawlError`. */
export class Server {
  readonly #client: Client;
  readonly #settings: Settings;
  readonly #listeners: [string, (...args: never[]) => void][];
  readonly #confirmers = new Map<Redis, Confirmer>();
  readonly #inFlight = new Tasks();
  #check: Promise<Proof[]> | undefined;
  #connectionError: unknown;
  #closing: Promise<void> | undefined;

  constructor(client: Client, settings: Settings) {
    this.#client = client;
    this.#settings = settings;
    // The next connection may reach another server, or the same one with other settings.
    const forget = (): void => (this.#check = undefined);
    this.#listeners = [
      ["error", (error: unknown) => (this.#connectionError = error)],
      ["ready", () => (this.#connectionError = undefined)],
      ["close", forget],
      ["+node", forget],
      ["-node", forget],
      ["-node", (node: Redis) => this.#dropConfirmer(node)],
    ];
    this.#listen("on");
  }

  read<Reply>(script: Script, keys: string[], args: string[], timeouts = 1): Promise<Reply> {
    const timeoutMs = this.#settings.timeoutMs * (this.#client.status === "ready" ? timeouts : 1);
    return this.#attempt(
      UNTOUCHED,
      () => within(timeoutMs, evaluate(this.#client, script, keys, args)) as Promise<Reply>,
    );
  }

  /** With a `trace`, a reply that it gives one for is held back until the write is durable. */
  write<Reply>(
    script: Script,
    keys: string[],
    args: string[],
    traceOf?: (reply: Reply) => Trace | undefined,
  ): Promise<Reply> {
    return this.#attempt(UNKNOWN, async () => {
      const proofs = await (this.#check ?? this.#startCheck());
      const sendingMs = args.reduce((sum, arg) => sum + arg.length, 0) / CHARACTERS_PER_MS;
      const sent = evaluate(this.#client, script, keys, args) as Promise<Reply>;
      const reply = await within(this.#settings.timeoutMs + sendingMs, sent);
      const trace = traceOf?.(reply);
      if (trace && proofs.some((proof) => proof !== "none")) await this.#confirm(trace);
      return reply;
    });
  }

  verify(): Promise<string> {
    return this.#attempt(UNTOUCHED, async () => {
      const proofs = await this.#startCheck();
      const where = isCluster(this.#client) ? `Cluster of ${proofs.length} masters` : `at ${addressOf(this.#client)}`;
      return `Redis ${where}: ${[...new Set(proofs)].map((proof) => PROOF_IN_WORDS[proof]).join("; elsewhere ")}.`;
    });
  }

  close(): Promise<void> {
    return (this.#closing ??= this.#inFlight.drain().then(() => {
      for (const master of this.#confirmers.keys()) this.#dropConfirmer(master);
      if (this.#settings.ownsClient) this.#client.disconnect();
      else this.#listen("off");
    }));
  }

  #startCheck(): Promise<Proof[]> {
    const surveys = mastersOf(this.#client).then((masters) => Promise.all(masters.map((each) => this.#survey(each))));
    const check = within(this.#settings.timeoutMs, surveys).catch((error: unknown) => {
      // Only a pass is remembered, so a server that has been put right works without a restart.
      if (this.#check === check) this.#check = undefined;
      // The survey found a replica. The same address may lead to the new master on a new connection.
      const isReplica = error instanceof PawlError && error.code === "store_unavailable";
      if (isReplica && this.#settings.ownsClient) this.#client.disconnect(true);
      throw this.#explain(error, UNTOUCHED);
    });
    return (this.#check = check);
  }

  #survey(master: Redis): Promise<Proof> {
    return survey(master, { allowVolatile: this.#settings.allowVolatile, inCluster: isCluster(this.#client) });
  }

  #confirm(trace: Trace): Promise<void> {
    const master = masterOf(this.#client, trace.key);
    let confirmer = this.#confirmers.get(master);
    if (!confirmer) {
      confirmer = new Confirmer(master, {
        keyPrefix: this.#client.options.keyPrefix,
        timeoutMs: this.#settings.timeoutMs,
        survey: (connection) => this.#survey(connection),
      });
      this.#confirmers.set(master, confirmer);
    }
    return confirmer.confirm(trace);
  }

  #dropConfirmer(master: Redis): void {
    this.#confirmers.get(master)?.close();
    this.#confirmers.delete(master);
  }

  async #attempt<T>(outcome: string, work: () => Promise<T>): Promise<T> {
    if (this.#closing) throw new PawlError("store_unavailable", "This Redis store is closed. Open a new one.");
    try {
      return await this.#inFlight.track(work());
    } catch (error) {
      throw this.#explain(error, outcome);
    }
  }

  #explain(error: unknown, outcome: string): PawlError {
    if (error instanceof PawlError) {
      const saysOutcome = error.message.endsWith(UNTOUCHED);
      return saysOutcome ? error : new PawlError(error.code, `${error.message} ${outcome}`);
    }
    const causes = [error, this.#connectionError].filter(Boolean).map((each) => describeFailure(this.#client, each));
    return new PawlError(
      "store_unavailable",
      `Redis at ${addressOf(this.#client)} is unavailable: ${[...new Set(causes)].join("; ")}. Check the server and how to reach it, then try again. ${outcome}`,
    );
  }

  #listen(change: "on" | "off"): void {
    const emitter: EventEmitter = this.#client;
    for (const [event, listener] of this.#listeners) emitter[change](event, listener as () => void);
  }
}
