import type { Awaitable } from "../../base/awaitable.ts";
import { MAX_QUORUM } from "../../base/limits.ts";
import { ADMIN_ROLE, gateOf } from "../../run/approval.ts";
import type { Referral } from "../../run/approval-request.ts";
import type { Need, Terms } from "../../run/record.ts";
import type { ApprovalOptions, Rule, Scope } from "../../run/scope.ts";
import type { RegisteredTool } from "../../tools/registry.ts";
import type { Execution } from "../execution.ts";
import { scopeOf } from "../scope.ts";
import { errorText, isStoreFault, within } from "../user-code.ts";
import { capNeed, onceNeed } from "./reservations.ts";

// Where the reviewers can't be worked out, the call may well be one of those that need the most authority.
const ROLE_IN_DOUBT = ADMIN_ROLE;
const QUORUM_IN_DOUBT = 2;

const isName = (value: unknown): value is string => typeof value === "string" && value !== "";
const isKey = (value: unknown): value is string | number | bigint =>
  isName(value) || typeof value === "bigint" || Number.isFinite(value);
const isQuorum = (value: unknown): value is number =>
  Number.isInteger(value) && (value as number) >= 1 && (value as number) <= MAX_QUORUM;
const isAmount = (value: unknown): value is number => Number.isFinite(value) && (value as number) >= 0;
const isAnything = (_value: unknown): _value is unknown => true;

/**
 * Asks a gate's rules about one subject. A rule that throws, hangs or gives nonsense has approved nothing: the subject
 * goes to a person, who is told why.
 */
export class Rules {
  readonly referrals: Referral[] = [];
  readonly #execution: Execution;
  /** Each rule gets a copy of its own. */
  readonly #subject: () => Awaitable<unknown>;
  readonly #scope: () => Promise<Scope>;

  constructor(execution: Execution, subject: () => Awaitable<unknown>, scope = () => scopeOf(execution)) {
    this.#execution = execution;
    this.#subject = subject;
    this.#scope = scope;
  }

  async #ask<T>(
    name: string,
    rule: Rule,
    fits: (value: unknown) => value is T,
    wanted: string,
  ): Promise<T | undefined> {
    const execution = this.#execution;
    const [subject, scope] = [await this.#subject(), await this.#scope()];
    try {
      const value = await within(execution, () => rule(subject, scope));
      if (fits(value)) return value;
      this.referrals.push({ code: "rule_failed", message: `The rule \`${name}\` did not give ${wanted}.` });
    } catch (error) {
      if (isStoreFault(error)) throw error;
      const message = `The rule \`${name}\` failed: ${errorText(execution.services, error)}`;
      this.referrals.push({ code: "rule_failed", message });
    }
    return undefined;
  }

  /** Ask for this last: a gate that any rule has failed needs a person. */
  async gate(approval: ApprovalOptions = {}): Promise<Pick<Terms, "gate" | "expiresInMs">> {
    let { role, quorum } = approval;
    if (typeof role === "function") role = (await this.#ask("role", role, isName, "a role's name")) ?? ROLE_IN_DOUBT;
    if (typeof quorum === "function")
      quorum =
        (await this.#ask("quorum", quorum, isQuorum, `a whole number from 1 to ${MAX_QUORUM}`)) ?? QUORUM_IN_DOUBT;
    const terms = gateOf({ ...approval, role, quorum });
    return this.referrals.length > 0 ? { ...terms, gate: { ...terms.gate, needsPerson: true } } : terms;
  }

  async once({ name, once }: RegisteredTool): Promise<Need | undefined> {
    const thing = once && (await this.#ask("once", once, isKey, "a name"));
    return thing === undefined ? undefined : onceNeed(this.#execution.context.run.tenant, name, String(thing));
  }

  /** What the call has to reserve in order to run without a person, or undefined if it may not. */
  async auto({ name, approval }: RegisteredTool): Promise<Need[] | undefined> {
    const { when, cap } = approval?.auto ?? {};
    if (!when || (await this.#ask("auto.when", when, isAnything, "")) !== true) return undefined;
    if (!cap) return [];
    const per = cap.per ? await this.#ask("cap.per", cap.per, isKey, "a name") : "";
    const amount = cap.amount ? await this.#ask("cap.amount", cap.amount, isAmount, "a number of zero or more") : 1;
    if (per === undefined || amount === undefined) return undefined;
    const need = capNeed(this.#execution.context.run.tenant, name, { ...cap, per: String(per), amount });
    if (!need) this.refer("over_cap");
    return need && [need];
  }

  refer(code: "over_cap" | "cap_unavailable"): void {
    const message =
      code === "over_cap"
        ? "A rule would have approved this, but that would pass the cap on automatic approvals."
        : "A rule would have approved this, but the store could not say how much of the cap is left.";
    this.referrals.push({ code, message });
  }
}
