import { messageOf, PawlError } from "../../base/errors.ts";

/** The SQLSTATE codes, or the classes of them, that the store tells apart. */
const STATES = {
  /** A deadlock, or any lost race at an isolation level above the default. */
  lostRace: /^40(001|P01)$/,
  /** That, or a transaction that was told to roll back. */
  rolledBack: /^40...$/,
  /** A statement has failed, and its transaction takes no other until it is rolled back. */
  aborted: /^25P02$/,
  /** A constraint, or a trigger's own error. */
  brokenRule: /^(2[23]...|P0...)$/,
  notSetUp: /^(3F000|42P01|42883)$/,
  nameTaken: /^42(P07|710|723)$/,
  notAllowed: /^42501$/,
  wrongLogin: /^(28...|3D000)$/,
  readOnly: /^25006$/,
  tooLarge: /^54...$/,
  badValue: /^2[23]...$/,
  /** The server has rolled the statement back, for a reason other than a lost connection or a shutdown. */
  refused: /^(?!08|57P)[\dPX][\dA-Z]{4}$/,
};

export function hasState(error: unknown, name: keyof typeof STATES): boolean {
  return error instanceof Error && "code" in error && STATES[name].test(String(error.code));
}

const ADVICE: [keyof typeof STATES, string][] = [
  ["notSetUp", "Its tables or functions have gone from the database. Restore them"],
  [
    "notAllowed",
    "Its role needs USAGE on the schema, EXECUTE on its functions, and SELECT, INSERT, UPDATE and DELETE on its tables",
  ],
  ["wrongLogin", "Check the user, the password and the database in its URL"],
  ["readOnly", "Connect to the primary server, and not to a replica"],
];

/** Callers repeat a write that fails as `store_unavailable`, so one that can never succeed gets another code. */
export function explainFailure(schema: string, error: unknown): PawlError {
  if (error instanceof PawlError) return error;
  // When no address of a host answers, Node's error has no message of its own.
  const cause = messageOf(error instanceof AggregateError ? error.errors[0] : error);
  const failed = `The Postgres store in the schema "${schema}" failed: ${cause}.`;
  const options = { cause: error };
  if (hasState(error, "tooLarge")) return new PawlError("limit_exceeded", `${failed} Nothing was written.`, options);
  if (hasState(error, "badValue")) {
    return new PawlError("invalid_argument", `${failed} It can't take these values. Nothing was written.`, options);
  }
  if (hasState(error, "nameTaken")) {
    return new PawlError("invalid_argument", `${failed} Give it a schema of its own. Nothing was changed.`, options);
  }
  const advice = ADVICE.find(([name]) => hasState(error, name))?.[1] ?? "Check the server and the URL";
  return new PawlError(
    "store_unavailable",
    `${failed} ${advice}, and try again; a write is stored whole or not at all.`,
    options,
  );
}
