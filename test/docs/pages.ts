// Reads the manual's pages into blocks. CONTRIBUTING.md says what each mark means.

import { readdirSync, readFileSync, existsSync } from "node:fs";
import { join, resolve } from "node:path";
import { fileURLToPath } from "node:url";

export const ROOT = fileURLToPath(new URL("../..", import.meta.url));
const FENCE = /^( *)(`{3,})([^`\n]*)\n([^]*?)^ *\2 *$/gm;
const FILE_NAME = /^\/\/ ([\w.[\]/-]+\.tsx?)\n/;
/** Its blocks marked `next` make up an app, which test/live/chat-guide.test.ts builds and drives. */
const NEXT_GUIDE = "docs/guides/chat.md";

export interface Block {
  /** The page and the line of the opening fence. */
  at: string;
  line: number;
  language: string;
  marks: string[];
  text: string;
  /** Its path in the page's project, if it is a file. */
  name?: string;
  /** What the page says that it prints. */
  output?: string;
}

export interface Page {
  path: string;
  text: string;
  /** The files, programs and commands, in order. */
  blocks: Block[];
  /** Blocks that are marked in a way that would leave them untested. */
  faults: string[];
}

export const read = (path: string) => readFileSync(resolve(ROOT, path), "utf8").replaceAll("\r\n", "\n");
export const lineAt = (text: string, index: number) => text.slice(0, index).split("\n").length;
export const withoutFences = (text: string) => text.replace(FENCE, (block) => block.replace(/.+/g, ""));

export const isCode = ({ language }: Block) => language === "ts" || language === "tsx";
export const isStep = (block: Block) => !block.name && (isCode(block) || block.marks.includes("run"));
/** Padded, so that its line numbers are the page's. */
export const padded = ({ line, text }: Block) => "\n".repeat(line) + text;
export const mentions = ({ blocks }: Page, word: string) => blocks.some(({ text }) => text.includes(word));
export const needsPostgres = (page: Page) =>
  mentions(page, "DATABASE_URL") || page.blocks.some((block) => block.language === "sql" && isStep(block));
/** It starts a process for each of its commands, or runs the checker. */
export const isSlow = (page: Page) =>
  page.blocks.some((block) => block.language === "sh" && isStep(block)) || mentions(page, "checkWorkflow(");

const MARKS: Record<string, RegExp> = { sh: /^run( exit=\d+)?$/, sql: /^run$/, text: /^output$/, json: /^output$/ };

export function parsePage(path: string, text: string): Page {
  const page: Page = { path, text, blocks: [], faults: [] };
  for (const { 1: indent, 3: info, 4: body, index } of text.matchAll(FENCE)) {
    const [language = "", ...marks] = info!.trim().split(/\s+/);
    const [line, marked] = [lineAt(text, index), marks.join(" ")];
    const block: Block = {
      at: `${path}:${line}`,
      line,
      language,
      marks,
      text: body!.replace(RegExp(`^${indent}`, "gm"), ""),
    };
    const refuse = (why: string) => page.faults.push(`${block.at}: ${why}`);
    const last = page.blocks.at(-1);
    const givenName = /^file=(\S+)$/.exec(marked)?.[1];
    block.name = givenName ?? (isCode(block) ? FILE_NAME.exec(block.text)?.[1] : undefined);

    if (marked === "next" && path === NEXT_GUIDE) continue;
    if (/^([cm]?jsx?|[cm]ts|javascript|typescript)$/.test(language))
      refuse(`${language} is not tested. Write ts or tsx.`);
    else if (marked && !givenName && !MARKS[language]?.test(marked)) refuse(`"${marked}" is no mark for ${language}.`);
    else if (block.name || isStep(block)) page.blocks.push(block);
    else if (marked !== "output") continue;
    else if (last && last.output === undefined && (isStep(last) || isCode(last))) last.output = block.text;
    else refuse("no program or command comes before this output.");
  }
  return page;
}

const namesIn = (folder: string, recursive = false) =>
  readdirSync(join(ROOT, folder), { recursive, encoding: "utf8" }).map((name) => `${folder}/${name}`);

export const PAGES: Page[] = [
  "README.md",
  ...namesIn("docs", true),
  ...namesIn("examples").map((name) => `${name}/README.md`),
]
  .filter((path) => path.endsWith(".md") && existsSync(join(ROOT, path)))
  .map((path) => parsePage(path, read(path)));
