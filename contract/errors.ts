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

export function messageOf(error: unknown): string {
  return error instanceof Error ? error.message : String(error);
}
