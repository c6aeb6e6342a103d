/** One field that differs. A side is left out where the field is absent, and the path is empty for the whole value. */
export interface Change {
  path: string;
  from?: unknown;
  to?: unknown;
}

type Fields = Record<string, unknown>;

export const hasFields = (value: unknown): value is Fields => typeof value === "object" && value !== null;
const fieldOf = (holder: Fields, key: string): unknown => (Object.hasOwn(holder, key) ? holder[key] : undefined);

/** Both are plain JSON. Lists are compared by position. */
export function changesBetween(from: unknown, to: unknown, path: string[] = []): Change[] {
  if (!hasFields(from) || !hasFields(to) || Array.isArray(from) !== Array.isArray(to))
    return from === to ? [] : [{ path: path.join("."), from, to }];
  const keys = new Set([...Object.keys(from), ...Object.keys(to)]);
  return [...keys].flatMap((key) => changesBetween(fieldOf(from, key), fieldOf(to, key), [...path, key]));
}
