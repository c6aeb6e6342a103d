import type { Harness, Meter } from "pawl";
import { type AttemptEntry, type CreditLedger, creditLedger } from "pawl/credits";
import { beforeHold } from "./effect-oracle.ts";
import { isAlive } from "./final-oracle.ts";
import type { Process } from "./process.ts";
import { BUDGETS } from "./workflows.ts";
import { price, TENANTS, type World } from "./world.ts";

const chargesOf = (entries: AttemptEntry[], runId: string): number =>
  entries.reduce((sum, entry) => sum + (entry.runId === runId && entry.state === "charged" ? entry.credits : 0), 0);

/** Longer than any hold lasts. */
const HOLD_MS = 200_000;

/** The real ledger, and an audit of it against the calls that the provider saw. */
export class Books {
  readonly #world: World;
  readonly #ledger: CreditLedger;
  readonly #granted = new Map<string, number>();

  constructor(world: World) {
    this.#world = world;
    this.#ledger = creditLedger(world.store, { price, clock: { now: () => world.nowMs } });
  }

  /** A hold is about 25,000 credits, so a poor tenant can afford one call at a time, or only a short reply. */
  async open(): Promise<void> {
    for (const tenant of TENANTS) {
      const credits = this.#world.random.chance(0.15) ? this.#world.random.pick([27_000, 3_000]) : 10_000_000;
      this.#granted.set(tenant, credits);
      await this.#ledger.grant(tenant, credits, { id: "opening" });
    }
  }

  meterFor({ store, clock }: Process): Meter {
    const ledger = creditLedger(store, { price, clock });
    return {
      ...ledger,
      reserve: async (hold) => {
        const attempt = beforeHold(this.#world, hold);
        const isHeld = await ledger.reserve(hold);
        if (attempt) attempt.isHeld = isHeld;
        this.#world.calling = this.#world.cases.ofRun(hold.runId);
        if (!isHeld) this.#world.fault("credit refused", hold.tenant ?? "");
        return isHeld;
      },
    };
  }

  /** Holds at every moment. */
  async audit(tenant: string) {
    const world = this.#world;
    const entries = (await this.#ledger.entries(tenant, { limit: 1_000 })).filter((entry) => entry.kind === "attempt");
    const { available, held } = await this.#ledger.balance(tenant);
    const total = (state: string) =>
      entries.reduce((sum, entry) => sum + (entry.state === state ? entry.credits : 0), 0);
    const isBalanced = held === total("held") && available + held + total("charged") === this.#granted.get(tenant);
    world.check("ledger", isBalanced, `the account of ${tenant} does not add up`);
    for (const { id, runId, state, credits, estimated } of entries) {
      if (state !== "charged") continue;
      const subject = world.cases.ofRun(runId);
      const { isSent, reported } = subject?.attempts.get(id) ?? {};
      world.check(
        "G9",
        isSent && subject?.tenant === tenant,
        `${subject?.key} is charged for a call that it never made`,
      );
      world.check(
        "G9",
        estimated || (reported && credits === price(reported)),
        `${subject?.key} is charged the wrong amount`,
      );
    }
    for (const { key, runId, workflow } of world.cases.all) {
      const { cost = Infinity } = BUDGETS[workflow] as { cost?: number };
      world.check("G4", chargesOf(entries, runId) <= cost, `${key} is charged more than its budget`);
    }
    return entries;
  }

  /** Holds once all is quiet. Only a call that a crash hid may go unbilled, and its hold must lapse. */
  async close(observer: Harness): Promise<void> {
    const world = this.#world;
    const entries = (await Promise.all(TENANTS.map((tenant) => this.audit(tenant)))).flat();
    for (const { key, attempts, runId } of world.cases.all) {
      const { cost } = (await observer.get(runId)).usage;
      const charged = chargesOf(entries, runId);
      // A late reply is settled and noted in two writes, and a crash can come between them.
      const isWhole = [...attempts.values()].every(({ process }) => isAlive(process));
      world.check("G9", !isWhole || cost === charged, `${key} says that it cost ${cost}, and was charged ${charged}`);
      for (const [id, { process, reported, committed }] of attempts) {
        const { state, credits = 0 } = entries.find((entry) => entry.id === id) ?? {};
        if (committed)
          world.check(
            "G9",
            credits === price(committed) || (state === "held" && !committed.inputTokens),
            `${key}: a committed call is ${state}, and not billed as committed`,
          );
        if (state === "charged" && reported && !committed) world.count("late billed reply");
        if (reported && isAlive(process))
          world.check("G9", state === "charged", `${key}: a call was answered, and is ${state}`);
        if (state !== "held") continue;
        world.count("hold left to lapse");
        world.check(
          "ledger",
          !isAlive(process) || !attempts.get(id)?.isSent,
          `${key}: a healthy process left a hold open`,
        );
      }
    }
    world.scheduler.nowMs += HOLD_MS;
    for (const tenant of TENANTS) {
      const isClear = (await this.audit(tenant)).every(({ state }) => state !== "held");
      world.check("ledger", isClear, `${tenant} has a hold that never lapses`);
    }
  }
}
