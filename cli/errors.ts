import { messageOf, PawlError } from "../base/errors.ts";
import { EXIT } from "./exit-codes.ts";
import { block, note, printJson, styled } from "./output.ts";

const USAGE_CODES = ["invalid_argument", "limit_exceeded", "key_conflict"];

/** By name, because the config may have loaded a copy of Pawl with classes of its own. */
export function isPawlError(error: unknown): error is PawlError {
  return error instanceof Error && error.name === "PawlError" && "code" in error;
}

export function usageError(message: string): PawlError {
  return new PawlError("invalid_argument", message);
}

export function isUsageError(error: unknown): error is PawlError {
  return isPawlError(error) && USAGE_CODES.includes(error.code);
}

export function describeError(error: unknown): { code: string; message: string } {
  return { code: isPawlError(error) ? error.code : "unexpected", message: messageOf(error) };
}

/** Tells of an error that ends the command, and gives its exit code. */
export function reportError(error: unknown, asJson: boolean): number {
  const [first = "", ...rest] = block(messageOf(error));
  note([styled("red", "pawl: "), first], ...rest.map((line) => `  ${line}`));
  if (asJson) printJson({ error: describeError(error) });
  return isUsageError(error) ? EXIT.usage : EXIT.error;
}
