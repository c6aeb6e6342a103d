import { execFileSync } from "node:child_process";
import { closeSync, fsyncSync, mkdtempSync, openSync, rmSync, writeSync } from "node:fs";
import { arch, cpus, loadavg, tmpdir, totalmem, type } from "node:os";
import { join } from "node:path";
import { findProgram } from "../../test/support/programs.ts";
import { BENCH, findPostgres, manifestIn, ROOT } from "../rig/programs.ts";
import { median } from "./statistics.ts";

/** Shows whether the disk is a real one: in a temporary folder that lives in memory, an fsync is free. */
function fsyncMs(): number {
  const dir = mkdtempSync(join(tmpdir(), "pawl-bench-"));
  const file = openSync(join(dir, "probe"), "a");
  const times = Array.from({ length: 51 }, () => {
    writeSync(file, Buffer.alloc(4_096, 1));
    const beforeMs = performance.now();
    fsyncSync(file);
    return performance.now() - beforeMs;
  });
  closeSync(file);
  rmSync(dir, { recursive: true });
  return median(times);
}

const versionOf = (program: string) =>
  /\d+(\.\d+)+/.exec(execFileSync(program, ["--version"], { encoding: "utf8" }))![0];

/** The machine and the versions, as rows of a table. */
export function describeSetup(node: string, hasPostgres: boolean): string[][] {
  const programs = { Node: node, Redis: findProgram("redis-server") };
  const all = hasPostgres ? { ...programs, Postgres: join(findPostgres(), "postgres") } : programs;
  const versions = { ai: manifestIn(join(ROOT, "node_modules", "ai")).version, ...manifestIn(BENCH).dependencies };
  const peers = Object.entries<string>(versions).map(([name, version]) => `\`${name}\` ${version}`);
  return [
    ["Date", new Date().toISOString().slice(0, 10)],
    [
      "Machine",
      `${cpus().length} cores of ${cpus()[0]?.model}, ${Math.round(totalmem() / 2 ** 30)} GiB, ${type()} ${arch()}`,
    ],
    ["Load average at the start", loadavg()[0]!.toFixed(1)],
    ["One fsync of 4 KiB", `${fsyncMs().toFixed(2)} ms`],
    [
      "Programs",
      Object.entries(all)
        .map(([name, path]) => `${name} ${versionOf(path)}`)
        .join(", "),
    ],
    ["Pawl", manifestIn(ROOT).version],
    ["Peers", peers.join(", ")],
  ];
}
