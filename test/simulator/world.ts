import { type Commit, type ControlEvent, memoryStore } from "pawl";
import { type Case, Cases } from "./cases.ts";
import type { Host } from "./host.ts";
import { Inbox } from "./inbox-oracle.ts";
import type { Process } from "./process.ts";
import { Random } from "./random.ts";
import { Scheduler } from "./scheduler.ts";

export const START_MS = Date.UTC(2030, 0, 1);
export const LEASE_MS = 600;
export const MOST_SKEW_MS = 400;
/** Faults stop this long after the start. */
export const STORM_MS = 4_000;
export const TENANTS = ["acme", "globex"];
/** The tools that are transactional in a seed that has such tools. */
export const TRANSACTIONAL = ["ship", "refund"];

/** Neither may reach an event or an error. The first stands in prompts and replies, the second wherever text can. */
export const SECRET = "xyzzy";
export const ADDRESS = "pat@example.com";

export const price = (usage: { inputTokens: number; outputTokens: number }): number =>
  usage.inputTokens + 3 * usage.outputTokens;

type Topic = "ledger" | "thread" | "tree" | "token" | "steering" | "compaction" | "shift" | "runtime";
export type Guarantee = `G${1 | 2 | 3 | 4 | 5 | 6 | 7 | 8 | 9 | 10}` | Topic;

/** All that one seed's processes, people and oracles share. */
export class World {
  readonly random: Random;
  readonly scheduler = new Scheduler(START_MS);
  readonly store = memoryStore();
  readonly cases = new Cases();
  readonly inbox = new Inbox(this, MOST_SKEW_MS);
  /** The living ones. */
  readonly processes: Process[] = [];
  /** Where processes work in shifts. */
  host: Host | undefined;
  hasTransactions = false;
  /** The one whose code this step runs. */
  running!: Process;
  /** The run whose credit was held last. Its model call follows in the same step. */
  calling: Case | undefined;
  onCommit: (subject: Case, events: ControlEvent[], commit: Commit) => void = () => {};
  /** How many tasks have run. It orders what happens in one millisecond. */
  steps = 0;
  /** In trees: the writes that were dispatched, in that order. */
  readonly dispatched: { subject: Case; callId: string }[] = [];
  /** Visits that have not begun, and requests that have not reached the store. */
  underWay = 0;
  /** Until then, a process may be waiting to try the store again. */
  troubleUntilMs = 0;
  /** The tenants whose accounts this step has written to. */
  readonly changedAccounts: string[] = [];
  readonly violations: string[] = [];
  /** How often each fault, and each edge and outcome, has occurred. */
  readonly counts: Record<string, number> = {};
  readonly trace: string[] | undefined;
  /** The chance of each fault at a call to the store. Each seed leaves some out, so that the others get further. */
  readonly #rates;
  #serial = 0;

  constructor(seed: number, isTraced: boolean) {
    const random = (this.random = new Random(seed));
    this.trace = isTraced ? [] : undefined;
    const rate = () => random.pick([0, 0, 0.004, 0.015, 0.05]);
    this.#rates = {
      crash: rate(),
      pause: rate(),
      delay: rate(),
      outage: rate(),
      failure: rate(),
      loss: rate(),
      throttling: 10 * rate(),
    };
  }

  get nowMs(): number {
    return this.scheduler.nowMs;
  }

  get isStormy(): boolean {
    return this.nowMs < START_MS + STORM_MS;
  }

  isTransactional(tool: string): boolean {
    return this.hasTransactions && TRANSACTIONAL.includes(tool);
  }

  strikes(fault: "crash" | "pause" | "delay" | "outage" | "failure" | "loss" | "throttling"): boolean {
    return this.isStormy && this.random.chance(this.#rates[fault]);
  }

  /** Tells replies, arguments and reviewers apart. */
  serial(): number {
    return ++this.#serial;
  }

  log(line: string): void {
    this.trace?.push(`${String(this.nowMs - START_MS).padStart(6)} ms  ${line}`);
  }

  count(what: string): void {
    this.counts[what] = (this.counts[what] ?? 0) + 1;
  }

  fault(what: string, where: string): void {
    this.count(what);
    this.log(`${where}: ${what}`);
  }

  /** Doesn't throw, because most oracles are called from inside the runtime, which would catch it. */
  check(guarantee: Guarantee, holds: unknown, otherwise: string): void {
    if (holds) return;
    this.violations.push(`${guarantee}: ${otherwise}`);
    this.log(`VIOLATION ${guarantee}: ${otherwise}`);
  }

  checkDiscreet(text: string, where: string): void {
    this.check("G10", !text.includes(SECRET) && !text.includes(ADDRESS), `${where} holds a prompt or an address`);
    this.checkNoToken(text, where);
  }

  checkNoToken(text: string, where: string): void {
    this.check("token", !/pawlcb_\w+_[\da-f]{32}/.test(text), `${where} holds a token`);
  }
}
