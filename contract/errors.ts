export type PawlErrorCode =
  | "invalid_definition"
  | "invalid_argument"
  | "unknown_workflow"
  | "run_not_found"
  | "run_is_live"
  | "key_conflict"
  | "forbidden"
  | "admission_unavailable"
  | "config_unavailable"
  | "limit_exceeded"
  | "harness_closed"
  | "store_unavailable"
  | "store_unsafe"
  | "record_corrupt"
  | "payload_erased"
  | "format_too_new";

/** Misuse, or a store that can't be used. How a run ends is never an error: that is a `Result`. */
export class PawlError extends Error {
  override readonly name = "PawlError";
  readonly code: PawlErrorCode;

  constructor(code: PawlErrorCode, message: string, options?: ErrorOptions) {
    super(message, options);
    this.code = code;
  }
}

/** Some libraries throw plain objects, and an object without a prototype can't even be made a string. */
export function messageOf(error: unknown): string {
  if (typeof error !== "object" || error === null) return String(error);
  return "message" in error && typeof error.message === "string"
    ? error.message
    : "Something that is not an error was thrown.";
}
