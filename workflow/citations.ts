/** A source's id, alone or with words that must stand in it. */
export type Citation = string | { source: string; quote: string };

const LISTED = 10;

// Line wrapping and the choice between equivalent code points are not differences in what a text says.
function normalize(text: string): string {
  return text.normalize("NFC").replace(/\s+/g, " ").trim();
}

/**
 * A model that has the right words under the wrong source is told so. Told only that they are not there, it keeps the
 * source and swaps a true quote for one that is beside the point.
 *
 * No message suggests a passage: a model copies it whether or not it supports the claim, and the caller, who may not
 * be allowed to read the sources, sees these messages too.
 */
function quoteDefect(
  { source, quote }: Exclude<Citation, string>,
  sourceIds: string[],
  textOf: (source: string) => string,
): string | undefined {
  const cited = JSON.stringify(source);
  // Words under another name would pass unread, and a model could get by on leaving them out.
  if (typeof quote !== "string") return `The citation of ${cited} has no \`quote\`.`;
  const words = normalize(quote);
  if (words === "") return `The quote from ${cited} is empty. Copy the words exactly as the source has them.`;
  if (textOf(source).includes(words)) return undefined;

  const quoted = JSON.stringify(quote);
  const holder = sourceIds.find((id) => textOf(id).includes(words));
  if (holder !== undefined) {
    const actual = JSON.stringify(holder);
    return `The source of ${quoted} is ${actual}, not ${cited}. Change the source to ${actual}.`;
  }
  return sourceIds.length > 1
    ? `${quoted} is not in ${cited} or in any other source. Copy the words exactly as a source has them.`
    : `${quoted} is not in ${cited}. Copy the words exactly as the source has them.`;
}

export function checkCitations(
  citations: readonly Citation[],
  sources: Record<string, string>,
  atLeast: number,
): true | string {
  if (citations.length < atLeast) return `Cite at least ${atLeast} of the sources.`;
  const texts = new Map<string, string>();
  const textOf = (source: string): string => {
    if (!texts.has(source)) texts.set(source, normalize(sources[source] ?? ""));
    return texts.get(source) ?? "";
  };
  const sourceIds = Object.keys(sources);
  const defects: string[] = [];
  for (const citation of citations) {
    const source = typeof citation === "string" ? citation : citation.source;
    if (!Object.hasOwn(sources, source)) {
      defects.push(`There is no source ${JSON.stringify(source)}.`);
    } else if (typeof citation !== "string") {
      const defect = quoteDefect(citation, sourceIds, textOf);
      if (defect) defects.push(defect);
    }
    if (defects.length === LISTED) break;
  }
  return defects.length === 0 || defects.join("\n");
}
