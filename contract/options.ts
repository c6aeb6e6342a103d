/** A misspelt option would otherwise switch a safeguard off in silence. */
export function unknownKey(what: string, options: unknown, known: readonly string[]): string | undefined {
  if (["function", "number", "string"].includes(typeof options))
    return `${what} must be an object. Its options are ${known.join(", ")}.`;
  const stray =
    typeof options === "object" && options !== null
      ? Object.keys(options).find((key) => !known.includes(key))
      : undefined;
  return stray && `${what} has no option \`${stray}\`. Its options are ${known.join(", ")}.`;
}

/** The first of these options that is set to something other than a function. */
export function functionMistake(options: object, names: readonly string[]): string | undefined {
  const stray = names.find(
    (name) => !["function", "undefined"].includes(typeof (options as Record<string, unknown>)[name]),
  );
  return stray && `\`${stray}\` must be a function.`;
}
