import { tool } from "pawl";
import { z } from "zod";
import type { Outside } from "./workflows.ts";

// Tools under rules. All that a rule asks about follows from the serial number in a call's arguments, so the model, the
// reviewers and the oracle need to know nothing else. They have the other tools' names, which the model proposes.

export type Args = { serial: number };

export const CAP = { max: 100, windowMs: 3_000 };
/**
 * 90 is not small and yet fits under the cap, so only `when` stands in its way. The first is what the turns of a thread
 * ask for again and again. It fits twice, so only the thread stands in the way of a repeat.
 */
const CENTS = [40, 55, 6_000, 65, 90, 70, 9_000];

export const centsOf = ({ serial }: Args): number => CENTS[serial % CENTS.length]!;
export const customerOf = ({ serial }: Args): string => (serial % 4 === 3 ? "grace" : "pat");

/** Undefined where the rule throws. */
export const isSmall = (args: Args): boolean | undefined => (args.serial % 17 === 9 ? undefined : centsOf(args) < 80);

/** What may be done once. Undefined for a tool without `once`, and where that throws. */
export function nameOf(name: string, { serial }: Args): string | undefined {
  if (name === "charge" || serial % 19 === 11) return undefined;
  // Calls that are proposed at about the same time get the same name, and so race for it.
  return `order-${Math.floor(serial / 20)}`;
}

/** Undefined where the rule throws or hangs. */
export function roleFor(args: Args): string | undefined {
  if (args.serial % 11 === 5) return undefined;
  return centsOf(args) > 8_000 ? "director" : "manager";
}

/** Undefined where the rule throws. */
export function quorumFor(args: Args): number | undefined {
  if (args.serial % 13 === 6) return undefined;
  return centsOf(args) > 5_000 ? 2 : 1;
}

function orThrow<T>(answer: T | undefined): T {
  if (answer === undefined) throw new Error("The rule's database is away.");
  return answer;
}

export function ruledTools(outside: () => Outside, timeoutMs: number, transactional: string[]) {
  const input = z.object({ serial: z.number(), contact: z.string() });
  // It is asked between the look at a name and its taking, so the time that it takes lets another run get there first.
  const when = async (args: Args) => (await outside().ponder(), orThrow(isSmall(args)));
  const role = (args: Args) => (args.serial % 2 ? orThrow(roleFor(args)) : (roleFor(args) ?? new Promise(() => {})));
  const auto = { when, cap: { ...CAP, per: customerOf, amount: centsOf } };
  const write = (name: string, approval: object) =>
    tool({
      input,
      risk: "write",
      idempotent: name === "charge",
      ...(transactional.includes(name) && { transactional: true }),
      timeoutMs,
      ...(name !== "charge" && { once: (args: Args) => orThrow(nameOf(name, args)) }),
      approval: { ...approval, expiresInMs: 2_000 },
      run: (args, run) => outside().write(name, args, run),
    });
  return {
    charge: write("charge", { auto }),
    ship: write("ship", {}),
    refund: write("refund", { auto, role, quorum: (args: Args) => orThrow(quorumFor(args)) }),
  };
}
