import { z } from "zod";
import { checked } from "../../runtime/api/access.ts";

export const MAX_BODY_BYTES = 1024 * 1024;

/** The harness checks the rest, and names what is wrong. */
export function queryOf({ limit, ...rest }: Record<string, string>): object {
  return { ...rest, limit: limit === undefined ? undefined : Number(limit) };
}

export const countIn = (text = "0"): number => checked(z.int().min(0), Number(text), "A number in the address");
