// How values enter a statement. None is ever part of its text.

import { sha256 } from "../../base/digest.ts";
import { PawlError } from "../../base/errors.ts";
import { pack } from "../exact-text.ts";

/** An object, or a list of objects, is sent as JSON. */
export type Value = string | number | boolean | undefined | string[] | { json: unknown };

/** The driver builds a list as one string, which escaping can double, and a string can't be longer than 512 MB. */
const MOST_BYTES = 250 * 1024 * 1024;

const LONGEST_KEY_BYTES = 256;

/** A name as an index holds it. An entry of an index has room for 2,700 bytes, so a long name gives way to its hash. */
export function keyOf(name: string): string;
export function keyOf(name: string | undefined): string | undefined;
export function keyOf(name: string | undefined): string | undefined {
  if (name === undefined) return undefined;
  const fits = Buffer.byteLength(pack(name)) <= LONGEST_KEY_BYTES && !name.startsWith("#");
  return fits ? name : `#${sha256(JSON.stringify(name))}`;
}

/** Values as the driver takes them, and how many bytes of text they come to. */
export interface Encoded {
  encoded: unknown[];
  bytes: number;
}

export function encode(values: Value[]): Encoded {
  let bytes = 0;
  const counted = (text: string): string => {
    const packed = pack(text);
    bytes += Buffer.byteLength(packed);
    if (bytes <= MOST_BYTES) return packed;
    throw new PawlError("limit_exceeded", "The Postgres store takes at most 250 MB in one write. Nothing was written.");
  };
  const encoded = values.map((value) => {
    if (typeof value === "string") return counted(value);
    if (typeof value !== "object") return value ?? null;
    if (Array.isArray(value)) return value.map(counted);
    return JSON.stringify(value.json, (_, part: unknown) => (typeof part === "string" ? counted(part) : part));
  });
  return { encoded, bytes };
}

/** Gathers a statement's values while its text is put together. */
export class Values {
  readonly all: Value[] = [];

  /** The placeholder for `value`. */
  add(value: Value): string {
    return `$${this.all.push(value)}`;
  }

  /** A test for each column that is given a name, each followed by AND. */
  matching(names: Record<string, string | undefined>): string {
    const given = Object.entries(names).filter(([, name]) => name !== undefined);
    return given.map(([column, name]) => `${column} = ${this.add(name)} AND `).join("");
  }
}
