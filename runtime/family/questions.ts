// Each run counts its own questions from 1. Seen from above, a descendant's number also says whose question it is, so
// that an answer which names it can reach no other.

const OWN_NUMBERS = 10_000;

/** A child's id ends in a hash. */
const markOf = (runId: string): number => Number.parseInt(runId.slice(-8), 16) + 1;

export function numberInTree(runId: string, own: number): number {
  return markOf(runId) * OWN_NUMBERS + own;
}

export function isNumberInTree(number: number | undefined): number is number {
  return number !== undefined && number >= OWN_NUMBERS;
}

export function ownNumberOf(number: number): number {
  return number % OWN_NUMBERS;
}

export function isQuestionOf(runId: string, number: number): boolean {
  return numberInTree(runId, ownNumberOf(number)) === number;
}
