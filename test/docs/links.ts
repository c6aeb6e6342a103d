import { existsSync } from "node:fs";
import { dirname, join } from "node:path";
import { lineAt, ROOT, read, withoutFences } from "./pages.ts";

/** As GitHub makes them. */
function anchorsIn(text: string): string[] {
  const anchors = [...text.matchAll(/<a (?:id|name)="([^"]+)"/g)].map(([, id]) => id!);
  const counts = new Map<string, number>();
  for (const [, heading] of withoutFences(text).matchAll(/^#+ (.*)/gm)) {
    const words = heading!.replace(/\]\([^)]*\)/g, "").toLowerCase();
    const slug = words.replace(/[^\p{L}\p{N}_ -]/gu, "").replaceAll(" ", "-");
    const count = counts.get(slug) ?? 0;
    counts.set(slug, count + 1);
    anchors.push(count === 0 ? slug : `${slug}-${count}`);
  }
  return anchors;
}

export function brokenLinks(page: string, text: string): string[] {
  const prose = withoutFences(text).replace(/`[^`\n]*`/g, "");
  const links = prose.matchAll(/(?:\]\(|^\[[^\]^]+\]: +|\b(?:src|href)=")([^\s)"]+)/gm);
  return [...links].flatMap(({ 1: link, index }) => {
    if (/^[a-z]+:/i.test(link!)) return [];
    const [path, anchor] = decodeURI(link!).split("#");
    const target = path ? join(ROOT, dirname(page), path) : join(ROOT, page);
    const resolves =
      existsSync(target) && (!anchor || !target.endsWith(".md") || anchorsIn(read(target)).includes(anchor));
    return resolves ? [] : `${page}:${lineAt(prose, index)}: ${link} leads nowhere`;
  });
}
