import type { Fact } from "../../run/events.ts";
import { type Cut, type RunContext, type RunRecord, SUMMARISER } from "../../run/record.ts";
import { compacts, hasTools, type World } from "../world.ts";
import type { Offer } from "./offer.ts";

// What can change a conversation between two requests: a message from the requester, and a compaction.

/** Here a message's ref names the work that was open when it came. */
export const messageDuring = ({ effect }: RunRecord): string => `message during ${effect?.id}`;

/** The open work began before the latest message, so its report may know nothing of that. */
export function isOvertaken(record: RunRecord): boolean {
  const { state, effect, context } = record;
  const isAnswering = state === "prepared" && context.consulting === undefined;
  const isAffected = isAnswering || state === "screening" || state === "reserving";
  return isAffected && effect !== undefined && context.steers?.at(-1) === messageDuring(record);
}

/** Until it is admitted a run is not stored, so nobody can steer it. */
export function steering(record: RunRecord): Offer[] {
  if (record.state === "received") return [];
  const fact = { type: "run.steered", message: messageDuring(record) } as const;
  return [{ says: "the requester sends a message", fact, mayBeDeclined: true }];
}

/** The conversation of a request for an answer, which has taken in so many of the requester's messages. */
export function conversationWith({ outputs }: RunContext, steers?: number): Fact<"request.built">["conversation"] {
  return { stage: outputs.length, start: "start", last: "last", answers: 0, steers };
}

/** Makes an offer depend on there being something to compact: a thread, a tool turn, or a message. */
function withSomethingToCompact(world: World, { consulting }: RunContext, offers: Offer[]): Offer[] {
  const { definition, inThread, steers } = world;
  if (!compacts(definition) || consulting !== undefined) return [];
  if (inThread) return offers;
  const pasts: Offer["onlyAfter"][] = [];
  if (hasTools(definition)) pasts.push(["modelCalls", 1]);
  if (steers) pasts.push(["steers", 1]);
  return pasts.flatMap((onlyAfter) => offers.map((offer) => ({ ...offer, onlyAfter })));
}

const STUBS: Cut = { of: "run", dropTo: 0, stubTo: 1, writeTools: [], room: 1 };

export function oversized(world: World, context: RunContext): Offer[] {
  return withSomethingToCompact(world, context, [
    { says: "the request is too long, and stubs will do", fact: { type: "request.oversized", cuts: [STUBS] } },
    {
      says: "the request is too long, and needs a summary",
      fact: { type: "request.oversized", cuts: [{ ...STUBS, dropTo: 1 }], toSummarise: "old turns" },
    },
  ]);
}

/** A provider's refusal of a request that a compaction can make smaller. A summary's own request always can be. */
export function tooLarge(world: World, context: RunContext, says: string, failed: Fact<"model.failed">): Offer[] {
  const offers = [{ says, fact: { ...failed, ceiling: { model: "model", tokens: 1 } } }];
  return context.consulting === SUMMARISER ? offers : withSomethingToCompact(world, context, offers);
}
