export type PawlErrorCode =
  | "invalid_definition"
  | "invalid_argument"
  | "unknown_workflow"
  | "run_not_found"
  | "run_is_live"
  | "not_forkable"
  | "key_conflict"
  | "already_superseded"
  | "forbidden"
  | "admission_unavailable"
  | "check_unavailable"
  | "config_unavailable"
  | "limit_exceeded"
  | "harness_closed"
  | "store_unavailable"
  | "store_unsafe"
  | "store_closed"
  | "threads_unsupported"
  | "record_corrupt"
  | "payload_erased"
  | "not_recorded"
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

/** For a `catch` where these errors are an answer. It gives undefined for them, and throws any other again. */
export function unless(...codes: PawlErrorCode[]): (error: unknown) => undefined {
  return (error) => {
    if (error instanceof PawlError && codes.includes(error.code)) return undefined;
    throw error;
  };
}

/** Some libraries throw plain objects, and an object without a prototype can't even be made a string. */
export function messageOf(error: unknown): string {
  if (typeof error !== "object" || error === null) return String(error);
  return "message" in error && typeof error.message === "string"
    ? error.message
    : "Something that is not an error was thrown.";
}

/** Also an error of another realm, such as a `vm` context. */
export function isError(value: unknown): value is Error {
  if (typeof value !== "object" || value === null) return false;
  return value instanceof Error || Object.prototype.toString.call(value) === "[object Error]";
}

/**
 * What is kept of an error that is part of a value. The stack names the server's files, and the other
 * properties can hold anything: a provider's error has the whole prompt in one, and an HTTP client's its keys.
 */
export function fieldsOfError(error: Error): Record<string, unknown> {
  const { name, message, code, cause, errors } = error as Error & { code?: unknown; errors?: unknown };
  const fields: Record<string, unknown> = { name, message };
  if (typeof code === "string" || typeof code === "number") fields.code = code;
  if (cause !== undefined) fields.cause = cause;
  // An AggregateError often has no message of its own.
  if (Array.isArray(errors)) fields.errors = errors;
  return fields;
}

/** The fields are enumerable, so that the message is not lost again when a user writes the value as JSON. */
export function errorWith(fields: object): Error {
  const error = new Error();
  delete error.stack;
  return Object.assign(error, fields);
}
