import { InvalidArgumentError } from "commander";
import { type TimeSpan, timeTextSchema } from "../runtime/api/reports/span.ts";
import { usageError } from "./errors.ts";

/** Parses an option that counts something. */
export function count(text: string): number {
  if (!/^[1-9]\d{0,8}$/.test(text)) throw new InvalidArgumentError("Give a whole number, 1 or more.");
  return Number(text);
}

/** Parses an id. An empty one is most often a shell variable that was never set. */
export function name(text: string): string {
  if (text === "") throw new InvalidArgumentError("It can't be empty.");
  return text;
}

/** Parses a day or a moment. */
export function time(text: string): string {
  if (timeTextSchema().safeParse(text).success) return text;
  throw new InvalidArgumentError("Give a day in UTC, such as 2026-03-01, or a time, such as 2026-03-01T09:00:00Z.");
}

/** The same day twice is most often meant as that one day, and would find nothing. */
export function assertSpan({ since, until }: TimeSpan): void {
  if (since === undefined || until === undefined || new Date(since) < new Date(until)) return;
  throw usageError("--until must be later than --since. It is not included, so for one day give the next as --until.");
}

/** Parses an option that may be given several times. */
export function collect(value: string, earlier: string[] = []): string[] {
  return [...earlier, value];
}

/** A value as one word of a command that someone may paste into a shell. */
export function shellWord(text: string): string {
  return /^[\w@%+=:,./-]+$/.test(text) ? text : `'${text.replaceAll("'", "'\\''")}'`;
}
