export const MAX_PAYLOAD_BYTES = 32 * 1024 * 1024;
export const MAX_NESTING = 100;
export const MAX_CALLS_PER_REPLY = 128;

/** A run keeps this many ignored events, and counts the rest. */
export const MAX_IGNORED_EVENTS = 100;
/** Of a note, or an answer to a question. */
export const MAX_NOTE_CHARACTERS = 100_000;
