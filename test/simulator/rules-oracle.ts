import type { RunRecord } from "../../run/record.ts";
import type { Case, Write } from "./cases.ts";
import { type Args, CAP, centsOf, customerOf, isSmall, nameOf, quorumFor, roleFor } from "./rules.ts";
import { MOST_SKEW_MS, type World } from "./world.ts";

/** A write that reached the service. */
interface Sent extends Write {
  args: Args;
  subject: Case;
  callId: string;
  /** When its first dispatch was committed, by the true time. */
  atMs: number;
  approvalId?: string;
}

/** Holds what the service saw against the rules, and the ledger's reservations against both. */
export class Auditor {
  readonly #world: World;
  readonly #dispatchedAtMs = new Map<string, number>();
  /** By the part of its id that all of a call's reservations share. */
  readonly #owners = new Map<string, { subject: Case; callId: string }>();
  readonly #accounts = new Map<string, "once" | "cap">();

  constructor(world: World) {
    const { onCommit } = (this.#world = world);
    world.onCommit = (subject, events, commit) => {
      this.#note(subject, subject.record!);
      onCommit(subject, events, commit);
    };
  }

  #note(subject: Case, { context }: RunRecord): void {
    for (const { id: callId, dispatches, reservation, needs = [], referral } of context.turn?.calls ?? []) {
      const key = `${subject.key} ${callId}`;
      if (dispatches && !this.#dispatchedAtMs.has(key)) this.#dispatchedAtMs.set(key, this.#world.nowMs);
      if (referral) this.#world.count(referral);
      if (!reservation) continue;
      this.#owners.set(reservation.id.split(".")[0]!, { subject, callId });
      for (const { account, kind } of needs) this.#accounts.set(account, kind);
    }
  }

  async checkEnding(): Promise<void> {
    const sent = this.#world.cases.all
      .filter(({ workflow }) => workflow === "ruled")
      .flatMap((subject) =>
        [...subject.writes].map(([callId, write]): Sent => {
          const atMs = this.#dispatchedAtMs.get(`${subject.key} ${callId}`)!;
          const { approvalId } = subject.dispatches.get(callId)![0]!;
          return { ...write, args: write.args as Args, subject, callId, atMs, approvalId };
        }),
      );
    for (const write of sent) this.#checkApproval(write);
    // An operator who rules out a write that is still under way frees what it held. That is a stated limit.
    const done = sent.filter(({ happened, subject, callId }) => happened && !subject.ruledOutEarly.has(callId));
    this.#checkNames(done);
    this.#checkCaps(done.filter(({ approvalId }) => approvalId === undefined));
    await this.#checkLedger(done);
  }

  #checkApproval({ subject, callId, tool, args, approvalId }: Sent): void {
    const world = this.#world;
    const call = `${subject.key}: ${tool} ${callId}`;
    const isNameless = tool !== "charge" && nameOf(tool, args) === undefined;
    if (approvalId === undefined) {
      world.count("write by rule");
      world.check("G7", tool !== "ship" && isSmall(args) && !isNameless, `${call} ran on a rule that did not say yes`);
      const hasAnswers = tool !== "refund" || (roleFor(args) && quorumFor(args));
      world.check("G7", hasAnswers, `${call} ran on a rule, though its role or its quorum had failed`);
      const isRevised = subject.revisions.has(args.serial);
      return world.check("G7", !isRevised, `${call} ran on a rule, with arguments that a reviewer gave it`);
    }
    const approving = [...subject.verdicts].filter(
      ([key, verdict]) =>
        key.startsWith(`${approvalId} `) && (subject.votes.has(verdict) || subject.winners.get(approvalId) === verdict),
    );
    const people = approving.filter(([key]) => !key.endsWith(" policy")).map(([, { saw }]) => saw);
    const needed = tool === "refund" ? (quorumFor(args) ?? 2) : Number(tool === "charge" || isNameless);
    if (needed > 1) world.count("write by a quorum");
    world.check("G7", people.length >= needed, `${call} ran with ${people.length} of ${needed} reviewers`);
    world.check("G7", new Set(people.map(({ digest }) => digest)).size <= 1, `${call} ran on votes for two digests`);
    const hasRole = tool !== "refund" || people.every(({ role }) => role === (roleFor(args) ?? "admin"));
    if (tool === "refund" && !roleFor(args)) world.count("write by an admin, for want of a role");
    world.check("G7", hasRole, `${call} was approved by the wrong role`);
  }

  #checkNames(done: Sent[]): void {
    const names = done.flatMap(({ subject, tool, args }) => {
      const name = nameOf(tool, args);
      return name ? `${tool} ${name} of ${subject.tenant}` : [];
    });
    const twice = names.find((name, at) => names.indexOf(name) < at);
    this.#world.check("G8", !twice, `${twice} was done twice`);
  }

  /** The clock that starts a share's window may be slow, and the one that finds it over may be fast. */
  #checkCaps(automatic: Sent[]): void {
    const accountOf = ({ subject, tool, args }: Sent): string => `${tool} for ${customerOf(args)} of ${subject.tenant}`;
    const totalOf = (writes: Sent[]): number => writes.reduce((sum, { args }) => sum + centsOf(args), 0);
    for (const first of automatic) {
      const since = automatic.filter((write) => accountOf(write) === accountOf(first) && write.atMs >= first.atMs);
      const total = totalOf(since.filter(({ atMs }) => atMs < first.atMs + CAP.windowMs - 2 * MOST_SKEW_MS));
      this.#world.check("G7", total <= CAP.max, `rules approved ${total} of ${accountOf(first)} in one window`);
      if (totalOf(since) > CAP.max) this.#world.count("cap renewed by time");
    }
  }

  async #checkLedger(done: Sent[]): Promise<void> {
    const world = this.#world;
    const named = new Set<string>();
    for (const [account, kind] of this.#accounts) {
      const rows = await world.store.ledger.rows(account, world.nowMs, 1_000, Number.MAX_SAFE_INTEGER);
      for (const { id, detail } of rows.filter(({ state }) => state === "held")) {
        const { subject, callId } = this.#owners.get(id.split(".")[0]!)!;
        const call = `${subject.key}: ${callId}`;
        const isUnknown = subject.events.findLast((event) => event.call?.id === callId)?.call?.status === "unknown";
        if (isUnknown) world.count("reservation kept by an unknown write");
        world.check(
          "ledger",
          isUnknown || subject.writes.get(callId)?.happened,
          `${call} did nothing, and holds a ${kind}`,
        );
        world.check("ledger", !detail.includes("started"), `${call} has a reservation that was never closed`);
        if (kind === "once") named.add(call);
      }
      const { held } = await world.store.ledger.balance(account, world.nowMs + CAP.windowMs + MOST_SKEW_MS);
      world.check("ledger", kind === "once" || held === 0, "a share of a cap outlasts its window");
    }
    for (const { subject, callId, tool, args } of done) {
      const call = `${subject.key}: ${callId}`;
      world.check("G8", !nameOf(tool, args) || named.has(call), `${call} happened, and its name is free`);
    }
  }
}
