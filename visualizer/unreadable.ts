const UNREADABLE = ["run_not_found", "record_corrupt", "format_too_new", "payload_erased"];

/** For `catch`: a run that was erased meanwhile, or is damaged, is left out of a report. Other errors go on. */
export function unlessUnreadable(error: { code?: string }): undefined {
  if (!UNREADABLE.includes(error.code ?? "")) throw error;
}
