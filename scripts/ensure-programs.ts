// Installs the programs that the tests start, unless they are on PATH or in ./.tools/ already.
//
//   tsx scripts/ensure-programs.ts redis-server valkey-server postgres pgbouncer llama-server chromium node24

import { spawnSync } from "node:child_process";
import { join } from "node:path";
import { locateProgram, TOOLS } from "../test/support/programs.ts";

interface Packages {
  apt?: string;
  conda?: string;
  brew?: string[];
  /** What conda-forge calls the program, where that is not the name that the tests look for. */
  condaBinary?: string;
}

const PROGRAMS = new Map<string, Packages>([
  ["redis-server", { apt: "redis-server", conda: "redis-server", brew: ["redis"] }],
  ["valkey-server", { apt: "valkey-server", conda: "valkey-server", brew: ["valkey"] }],
  ["postgres", { apt: "postgresql", conda: "postgresql", brew: ["postgresql"] }],
  ["pgbouncer", { apt: "pgbouncer", brew: ["pgbouncer"] }],
  ["llama-server", { conda: "llama.cpp=*=cpu*", brew: ["llama.cpp"] }],
  ["chromium", { apt: "chromium", brew: ["--cask", "chromium"] }],
  ["node24", { conda: "nodejs=24", condaBinary: "node" }],
]);

interface Way {
  isOpen: boolean;
  commands: string[][];
  /** What a person would type. */
  advice: string;
}

function waysToInstall(name: string, { apt, conda, condaBinary, brew }: Packages): Way[] {
  const ways: Way[] = [];
  if (conda) {
    const manager = ["micromamba", "mamba", "conda"].find(locateProgram);
    const options = ["create", "-y", "-q", "--override-channels", "-c", "conda-forge", "-p"];
    const links = condaBinary ? [["ln", "-s", condaBinary, join(TOOLS, name, "bin", name)]] : [];
    ways.push({
      isOpen: manager !== undefined,
      commands: [[manager ?? "", ...options, join(TOOLS, name), conda], ...links],
      advice: [
        `micromamba ${options.join(" ")} ./.tools/${name} '${conda}'`,
        ...links.map((link) => link.join(" ")),
      ].join(" && "),
    });
  }
  // After conda-forge, which changes nothing outside the project: apt also starts a server as a system service.
  if (apt) {
    ways.push({
      isOpen: process.getuid?.() === 0 && locateProgram("apt-get") !== undefined,
      commands: [
        ["apt-get", "update", "-qq"],
        ["apt-get", "install", "-y", "-qq", "--no-install-recommends", apt],
      ],
      advice: `sudo apt-get install ${apt}`,
    });
  }
  if (brew) {
    const command = ["brew", "install", ...brew];
    ways.push({ isOpen: locateProgram("brew") !== undefined, commands: [command], advice: command.join(" ") });
  }
  return ways;
}

function run([program = "", ...args]: string[]): void {
  console.log(`$ ${program} ${args.join(" ")}`);
  spawnSync(locateProgram(program) ?? program, args, {
    stdio: "inherit",
    env: { ...process.env, DEBIAN_FRONTEND: "noninteractive" },
  });
}

function ensure(name: string, packages: Packages): boolean {
  const ways = waysToInstall(name, packages);
  for (const way of ways) {
    if (way.isOpen && !locateProgram(name)) way.commands.forEach(run);
  }
  const path = locateProgram(name);
  if (path) console.log(`${name}: ${path}`);
  else console.error(`${name} is missing. Install it with one of:\n${ways.map((way) => `  ${way.advice}`).join("\n")}`);
  return path !== undefined;
}

const names = process.argv.slice(2);
if (names.length === 0 || !names.every((name) => PROGRAMS.has(name))) {
  console.error(`Name one or more of: ${[...PROGRAMS.keys()].join(", ")}.`);
  process.exitCode = 2;
} else if (names.filter((name) => !ensure(name, PROGRAMS.get(name)!)).length > 0) {
  process.exitCode = 1;
}
