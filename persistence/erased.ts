/**
 * How much of a run's text a store has erased. Version 0.1.0 erased the payloads and left the redacted copies in the
 * log, so the runs that it marked are still due for retention.
 */
export const ERASED = { nothing: 0, payloadsOnly: 1, allText: 2 } as const;
