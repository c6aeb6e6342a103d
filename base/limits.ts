export const MAX_PAYLOAD_BYTES = 32 * 1024 * 1024;
export const MAX_NESTING = 100;
/** The empty slots in a value's arrays. They take no memory, and a `null` each once the value is written out. */
export const MAX_EMPTY_SLOTS = 100_000;
/** The objects that a value's getters make anew on each read, which they could do without end. */
export const MAX_COMPUTED_OBJECTS = 10_000;
/** The objects that are visited in a value that may hold instances of any class. */
export const MAX_VISITED_OBJECTS = 500_000;
/** A schema stops looking for defects in a value at about this many. */
export const MAX_DEFECTS = 100;
/** The items and fields of one value that wait for a schema's async refinements. Each takes about a kilobyte. */
export const MAX_ASYNC_PARTS = 50_000;
export const MAX_CALLS_PER_REPLY = 128;

/** A run keeps this many ignored events, and counts the rest. */
export const MAX_IGNORED_EVENTS = 100;
/** Of a note, or an answer to a question. */
export const MAX_NOTE_CHARACTERS = 100_000;
/** What a model is shown of a tool's failure. */
export const MAX_FAILURE_CHARACTERS = 10_000;

/** A thread's head names each of them, and every turn rewrites it. */
export const MAX_TURNS_IN_LINE = 500;

export const MAX_QUORUM = 20;

/** A cap is counted in ten-thousandths, which have to stay within the safe integers. */
export const MAX_CAP = 100_000_000_000;
