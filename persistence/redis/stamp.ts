const DIGITS = 16;

/** A time as text that sorts as the time does when a space follows it. No time is "". */
export function stamp(atMs: number | undefined): string {
  if (atMs === undefined) return "";
  const text = String(atMs >= 1 ? Math.min(atMs, Number.MAX_SAFE_INTEGER) : 0);
  const point = text.indexOf(".");
  return text.padStart(point < 0 ? DIGITS : DIGITS + text.length - point, "0");
}
