// Times the answers to the worst bodies that the size limit admits, under a 256 MB heap: `npx tsx bench/bodies.ts`.
// Times are CPU time. The studio's page has to be built.
import { execFileSync } from "node:child_process";
import { fileURLToPath } from "node:url";
import type { Posted } from "../test/http/large-bodies.ts";

const poster = fileURLToPath(new URL("../test/http/large-bodies.ts", import.meta.url));
const output = execFileSync(process.execPath, ["--max-old-space-size=256", "--import", "tsx", poster]);
const lines = output.toString().trim().split("\n");
const posted = lines.map((line): Posted => JSON.parse(line));
console.table(posted, ["name", "status", "parseMs", "answerMs", "bytes", "storedBytes"]);

const median = (times: number[]): number | undefined => times.sort((a, b) => a - b)[times.length >> 1];
const refused = posted.filter(({ status }) => status >= 400);
console.log(
  `${refused.length} refusals: median ${median(refused.map(({ answerMs }) => answerMs))} ms,`,
  `of which JSON.parse alone takes a median of ${median(refused.map(({ parseMs }) => parseMs))} ms.`,
);
