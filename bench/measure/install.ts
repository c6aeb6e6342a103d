import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";

// By its path, which keeps it out of the type check, as all tests are.
const PACKAGE_PROJECT = new URL("../../test/live/package-project.ts", import.meta.url).href;

/** The MiB on disk of an empty project after it installs the packed package and zod, as the package's test does it. */
export async function installSize(): Promise<number> {
  const { emptyProject, release } = await import(PACKAGE_PROJECT);
  const scratch = mkdtempSync(join(tmpdir(), "pawl-install-"));
  try {
    const { tarball } = await release(join(scratch, "release"));
    const project = emptyProject(join(scratch, "project"), process.execPath);
    await project.install(tarball, "zod");
    return Number.parseInt(await project.run(["du", "-sm", "node_modules"]), 10);
  } finally {
    rmSync(scratch, { recursive: true, force: true });
  }
}
