import type { Source } from "../base/model.ts";
import type { SpecContent } from "./model-spec.ts";

const MOST_SOURCES = 100;
const LONGEST_NAME = 500;
const LONGEST_URL = 4_000;

const clip = (name: string | undefined): string | undefined => name?.slice(0, LONGEST_NAME);

function toSource(part: SpecContent): Source | undefined {
  if (part.type !== "source") return undefined;
  const title = clip(part.title);
  if (part.sourceType === "document")
    return {
      type: "document",
      title: title ?? "",
      mediaType: clip(part.mediaType) ?? "",
      filename: clip(part.filename),
    };
  // A page makes a link of it, so `javascript:` and the like stay out.
  const { url = "" } = part;
  return /^https?:\/\//i.test(url) && url.length <= LONGEST_URL ? { type: "url", url, title } : undefined;
}

/** What a reply cites, each once: providers repeat a source for every sentence that rests on it. */
export function sourcesIn(content: SpecContent[]): Source[] {
  const sources = new Map<string, Source>();
  for (const part of content) {
    const source = sources.size < MOST_SOURCES ? toSource(part) : undefined;
    if (source) sources.set(source.type === "url" ? source.url : JSON.stringify(source), source);
  }
  return [...sources.values()];
}
