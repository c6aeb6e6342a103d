/** A source's id, alone or with words that must stand in it. */
export type Citation = string | { source: string; quote: string };

const LISTED = 10;

// Line wrapping and the choice between equivalent code points are not differences in what a text says.
function normalize(text: string): string {
  return text.normalize("NFC").replace(/\s+/g, " ").trim();
}

function quoteDefect({ source, quote }: Exclude<Citation, string>, text: string): string | undefined {
  // Words under another name would pass unread, and a model could get by on leaving them out.
  if (typeof quote !== "string") return `The citation of ${JSON.stringify(source)} has no \`quote\`.`;
  const words = normalize(quote);
  if (words !== "" && text.includes(words)) return undefined;
  return `${JSON.stringify(quote)} does not stand in ${JSON.stringify(source)}. Quote it word for word.`;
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
    const source = typeof citation === "string" ? citation : citation.source;
    if (!Object.hasOwn(sources, source)) {
      defects.push(`There is no source ${JSON.stringify(source)}.`);
    } else if (typeof citation !== "string") {
      if (!texts.has(source)) texts.set(source, normalize(sources[source] ?? ""));
      const defect = quoteDefect(citation, texts.get(source) ?? "");
      if (defect) defects.push(defect);
    }
    if (defects.length === LISTED) break;
  }
  return defects.length === 0 || defects.join("\n");
}
