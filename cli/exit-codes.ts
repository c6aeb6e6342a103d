/** 0 is also any other command's success. */
export const EXIT = {
  accepted: 0,
  error: 1,
  usage: 2,
  degraded: 3,
  waiting: 4,
  transferred: 5,
  rejected: 6,
  failed: 7,
  cancelled: 8,
  /** A decision, an answer, a completion, a message or a cancellation that the run did not take, or an erasure that left something. */
  refused: 9,
  /** A batch that was stopped before its end. */
  interrupted: 130,
} as const;

export const EXIT_HELP = `
Exit codes:
  0  accepted, or done     4  waiting          8  cancelled
  1  error                 5  transferred      9  not recorded
  2  bad usage or input    6  rejected       130  batch stopped early
  3  degraded              7  failed`;
