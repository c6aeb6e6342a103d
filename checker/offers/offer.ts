import type { Fact } from "../../run/events.ts";
import type { Need, RunContext, RunRecord } from "../../run/record.ts";
import type { CountedLine } from "../lines.ts";
import type { World } from "../world.ts";

/** Something that may happen next, with the truth about it, against which the chart's answer is held. */
export interface Offer {
  /** What happened, for a person. */
  says: string;
  fact: Fact;
  effectId?: number;
  /** Default: the run's own time, so that nothing expires unless an offer says so. */
  atMs?: number;
  tookMs?: number;
  /** Why it must change nothing. */
  void?: "ended" | "stale" | "late" | "forged" | "unauthorised" | "foreign" | "second vote";
  /** The approver answered beyond its authority. */
  overreaches?: boolean;
  /** The run's lifetime is over when it arrives. */
  endsLifetime?: boolean;
  /** The run has had this failure before. */
  recurs?: boolean;
  /** An operator has said that this call, of an earlier turn, did not happen. */
  ruledOut?: string;
  /** The reservation that this ruling freed. */
  freed?: { id: string; needs: Need[] };
  /** It can happen only once so many units of a line are spent. */
  onlyAfter?: [line: CountedLine, units: number];
  /** It can happen only while a unit of this line is left. */
  onlyWhile?: CountedLine;
  /** It is checked, and where it leads is not explored. */
  isAside?: boolean;
  /** Whether the chart may ignore it is for an invariant to say. */
  mayBeDeclined?: boolean;
}

export type Offers = (world: World, context: RunContext) => Offer[];

/** An actor's report may also depend on what has happened since its work began. */
export type Reports = (world: World, context: RunContext, record: RunRecord) => Offer[];

export const TENANT = "tenant";
export const REQUESTER = "requester";
/** The fingerprint of a failure that recurs. */
export const FAMILIAR = "familiar";

/** Every way to pick one item from each list. */
export function combinations<T>(lists: T[][]): T[][] {
  return lists.reduce<T[][]>((picks, list) => picks.flatMap((pick) => list.map((item) => [...pick, item])), [[]]);
}

export function pairsOf<T>(items: T[]): T[][] {
  return items.flatMap((first, index) => items.slice(index + 1).map((second) => [first, second]));
}

/** A failure with a fingerprint is new, or was met before. Then its own remedy, or a reroute, has run since. */
export function newOrRecurring(
  { fingerprints = [], policy }: RunContext,
  says: string,
  fact: Fact<"candidate.checked" | "preparation.failed">,
  remedy: CountedLine | undefined,
): Offer[] {
  const lines = new Set([remedy, policy.rerouteOn?.length ? ("reroutes" as const) : undefined]);
  const recurring = [...lines].flatMap((line): Offer[] =>
    line
      ? [{ says: `${says}, as before`, fact: { ...fact, fingerprint: FAMILIAR }, recurs: true, onlyAfter: [line, 1] }]
      : [],
  );
  return [{ says, fact: { ...fact, fingerprint: `failure ${fingerprints.length + 1}` } }, ...recurring];
}

/** The same report, where it is so only because a check threw or hung. */
export function unanswered(offer: Offer): Offer {
  return { ...offer, says: `${offer.says}, for want of an answer`, fact: { ...offer.fact, unanswered: true } as Fact };
}
