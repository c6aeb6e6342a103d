/** A source's id, alone or with words that must stand in it. */
export type Citation = string | { source: string; quote: string };

const LISTED = 10;

// Line wrapping and the choice between equivalent code points are not differences in what a text says.
function normalize(text: string): string {
  return text.normalize("NFC").replace(/\s+/g, " ").trim();
}

export function checkCitations(
  citations: readonly Citation[],
  sources: Record<string, string>,
  atLeast: number,
): true | string {
  if (citations.length < atLeast) return `Cite at least ${atLeast} of the sources.`;
  const texts = new Map<string, string>();
  const defects: string[] = [];
  for (const citation of citations) {
    const { source, quote } = typeof citation === "string" ? { source: citation, quote: undefined } : citation;
    // Words under another name would pass unread.
    if (typeof citation !== "string" && quote === undefined && Object.keys(citation).length > 1) {
      defects.push(`The citation of ${JSON.stringify(source)} has no \`quote\`.`);
    } else if (!Object.hasOwn(sources, source)) {
      defects.push(`There is no source ${JSON.stringify(source)}.`);
    } else if (quote !== undefined) {
      if (!texts.has(source)) texts.set(source, normalize(sources[source] ?? ""));
      const words = normalize(quote);
      if (words === "" || !texts.get(source)?.includes(words)) {
        defects.push(`${JSON.stringify(quote)} does not stand in ${JSON.stringify(source)}. Quote it word for word.`);
      }
    }
    if (defects.length === LISTED) break;
  }
  return defects.length === 0 || defects.join("\n");
}
