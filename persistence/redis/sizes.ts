import { PawlError } from "../../base/errors.ts";
import { fieldIn } from "./probes.ts";

/** How much a server can take, in bytes. */
export interface Room {
  /** The largest value, and the setting that says so. */
  value: number;
  valueSetting: string;
  memory: number;
  freeMemory: number;
}

const MB = 1024 * 1024;
/** Redis's own default, for a server that hides its settings. */
const USUAL_VALUE_BYTES = 512 * MB;
/** What this process is willing to copy into one request. */
const MOST_REQUEST_BYTES = 1024 * MB;
/** Fewer characters than this are under 1 MB, which is the least that a server's limits can be set to. */
export const ALWAYS_FITS = 256 * 1024;

export const lengthOf = (texts: string[]): number => texts.reduce((sum, text) => sum + text.length, 0);

const inMb = (bytes: number): string => `${Math.ceil(bytes / MB)} MB`;

export function roomOf(report: string, settings: Record<string, string | undefined>): Room {
  const bytesOf = (name: string): number => Number(settings[name] ?? USUAL_VALUE_BYTES);
  const isBufferLess = bytesOf("client-query-buffer-limit") < bytesOf("proto-max-bulk-len");
  const valueSetting = isBufferLess ? "client-query-buffer-limit" : "proto-max-bulk-len";
  const memory = Number(fieldIn(report, "maxmemory")) || Infinity;
  const freeMemory = memory - Number(fieldIn(report, "used_memory") ?? 0);
  return { value: bytesOf(valueSetting), valueSetting, memory, freeMemory };
}

/**
 * Refuses what the server can't take. It would answer an oversized value by hanging up, which looks like an outage and
 * would be tried again for ever.
 */
export function assertFits(room: Room, address: string, texts: string[], sentAs: "oneRequest" | "pieces"): void {
  const sizes = texts.map((text) => Buffer.byteLength(text));
  const total = sizes.reduce((sum, size) => sum + size, 0);
  const largest = sizes.reduce((most, size) => Math.max(most, size), 0);
  const tooLarge = (problem: string) => new PawlError("limit_exceeded", `${problem}, or store less at once.`);
  if (largest > room.value) {
    const limit = `Redis at ${address} takes ${inMb(room.value)} in one value`;
    throw tooLarge(`${limit}, and this one has ${inMb(largest)}. Raise its ${room.valueSetting}`);
  }
  if (total > room.memory) {
    const limit = `Redis at ${address} may use ${inMb(room.memory)}`;
    throw tooLarge(`${limit}, and this write has ${inMb(total)}. Raise its maxmemory`);
  }
  if (sentAs === "oneRequest" && total > MOST_REQUEST_BYTES) {
    const limit = `The Redis store sends ${inMb(MOST_REQUEST_BYTES)} in one request`;
    throw tooLarge(`${limit}, and this one has ${inMb(total)}. Pass references to large values`);
  }
  // Pieces that filled the server and then stopped would keep every other run from writing.
  if (sentAs === "pieces" && total > room.freeMemory) {
    throw new PawlError(
      "store_unavailable",
      `Redis at ${address} is too full for a write of ${inMb(total)} (OOM). Raise its maxmemory, or erase runs.`,
    );
  }
}
