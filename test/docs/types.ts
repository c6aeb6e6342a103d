import { execFile } from "node:child_process";
import { symlinkSync } from "node:fs";
import { join, resolve } from "node:path";
import { transformSync } from "esbuild";
import { type Block, isCode, isStep, type Page, padded, ROOT } from "./pages.ts";
import { write } from "./scratch.ts";

/** A page may show a file again, changed. Each block is checked beside the files as they are when it can first run. */
function stagesOf({ blocks }: Page): Block[][] {
  const stages: Block[][] = [[]];
  for (const block of blocks) {
    if (block.name && stages.at(-1)!.some(({ name }) => name === block.name)) stages.push([]);
    stages.at(-1)!.push(block);
    if (isStep(block)) stages.push([]);
  }
  return stages;
}

/** Writes the pages' code into `folder`, and gives the block that each file to be checked holds. */
function layOut(folder: string, pages: Page[]): Map<string, Block> {
  const checked = new Map<string, Block>();
  for (const [number, page] of pages.entries()) {
    const project = new Map<string, Block>();
    for (const [stage, blocks] of stagesOf(page).entries()) {
      const pathOf = ({ name, line, language }: Block) => `${number}-${stage}/${name ?? `line-${line}.${language}`}`;
      for (const block of blocks) if (block.name) project.set(block.name, block);
      for (const block of blocks.filter(isCode)) checked.set(pathOf(block), block);
      for (const block of [...project.values(), ...blocks.filter(isCode)])
        write(join(folder, pathOf(block)), isCode(block) ? padded(block) : block.text);
    }
  }
  return checked;
}

async function tsc(folder: string, files: string[], options: object): Promise<string> {
  const compilerOptions = { rootDir: resolve("/"), moduleDetection: "force", jsx: "react-jsx", ...options };
  const config = { extends: join(ROOT, "tsconfig.json"), compilerOptions, files: [...files, "mistyped.ts"] };
  write(join(folder, "tsconfig.json"), JSON.stringify(config));
  const args = [join(ROOT, "node_modules/typescript/bin/tsc"), "--pretty", "false"];
  const output = await new Promise<string>((done) =>
    execFile(process.execPath, args, { cwd: folder }, (_, stdout, stderr) => done(stdout + stderr)),
  );
  if (!/^mistyped\.ts.*TS2322/m.test(output)) throw new Error(`tsc did not check the types:\n${output}`);
  return output;
}

/** The type errors of all the pages, each starting with its page and line. Only `tsx` blocks see the DOM. */
export async function typeErrors(folder: string, pages: Page[]): Promise<string[]> {
  const checked = layOut(folder, pages);
  symlinkSync(join(ROOT, "node_modules"), join(folder, "node_modules"));
  write(join(folder, "package.json"), '{ "type": "module" }');
  write(join(folder, "mistyped.ts"), 'const count: number = "one";');
  const errors: string[] = [];
  const pageOf = ({ at }: Block) => at.replace(/:\d+$/, "");
  // tsc checks no types while any file has a syntax error, so such a block is reported here and kept from it.
  for (const [path, block] of checked) {
    try {
      transformSync(padded(block), { loader: block.language as "ts", format: "esm", sourcefile: pageOf(block) });
    } catch (error) {
      errors.push(`${block.at}: ${(error as Error).message}`);
      write(join(folder, path), "");
    }
  }
  for (const [language, options] of Object.entries({ ts: {}, tsx: { lib: ["ES2023", "DOM"] } })) {
    const files = [...checked.keys()].filter((path) => checked.get(path)!.language === language);
    if (files.length === 0) continue;
    for (const [, path, line, message] of (await tsc(folder, files, options)).matchAll(
      /^(\S+)\((\d+),\d+\): (.*(?:\n .*)*)/gm,
    ))
      if (files.includes(path!)) errors.push(`${pageOf(checked.get(path!)!)}:${line}: ${message}`);
  }
  return errors;
}
