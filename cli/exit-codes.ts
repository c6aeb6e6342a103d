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
  /** A replay that changed a run, and one that changed none but could not finish some. */
  changed: 10,
  diverged: 11,
  /** A batch that was stopped before its end. */
  interrupted: 130,
} as const;

export const EXIT_HELP = `
Exit codes:
  0  accepted, or done     5  transferred     10  a replay changed a run
  1  error                 6  rejected        11  a replay diverged
  2  bad usage or input    7  failed         130  stopped early
  3  degraded              8  cancelled
  4  waiting               9  not recorded`;
