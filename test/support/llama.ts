import { spawn } from "node:child_process";
import { randomUUID } from "node:crypto";
import { once } from "node:events";
import { mkdtempSync, rmSync } from "node:fs";
import { type AddressInfo, createServer } from "node:net";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { writeNoiseModel } from "./noise-model.ts";
import { findProgram } from "./programs.ts";

const STARTUP_MS = 60_000;

/** A real llama-server on the noise model. Each byte of a prompt is about one token of `contextTokens`. */
export async function startLlama({ contextTokens = 8_192 } = {}) {
  const program = findProgram("llama-server");
  const folder = mkdtempSync(join(tmpdir(), "pawl-llama-"));
  const modelPath = join(folder, "noise.gguf");
  writeNoiseModel(modelPath);

  const apiKey = randomUUID();
  const port = await freePort();
  const flags = {
    "--model": modelPath,
    "--host": "127.0.0.1",
    "--port": port,
    "--api-key": apiKey,
    "--ctx-size": contextTokens,
    "--parallel": 1,
    "--threads": 1,
  };
  const server = spawn(program, [...Object.entries(flags).flat().map(String), "--offline", "--no-ui"], {
    stdio: ["ignore", "ignore", "pipe"],
  });
  const closed = new Promise((resolve) => server.on("close", resolve));
  const kill = () => void server.kill("SIGKILL");
  let log = "";
  server.stderr.on("data", (chunk) => (log = (log + chunk).slice(-2_000)));
  server.on("error", (error) => (log += error.message));
  process.on("exit", kill);

  async function stop() {
    process.off("exit", kill);
    kill();
    await closed;
    rmSync(folder, { recursive: true, force: true });
  }

  const origin = `http://127.0.0.1:${port}`;
  const giveUpAtMs = Date.now() + STARTUP_MS;
  while (!(await fetch(`${origin}/health`).catch(() => undefined))?.ok) {
    if (server.exitCode !== null || server.signalCode !== null || Date.now() > giveUpAtMs) {
      await stop();
      throw new Error(`llama-server did not start:\n${log}`);
    }
    await sleep(50);
  }
  return { baseURL: `${origin}/v1`, apiKey, stop };
}

async function freePort(): Promise<number> {
  const probe = createServer().listen(0, "127.0.0.1");
  await once(probe, "listening");
  const { port } = probe.address() as AddressInfo;
  await once(probe.close(), "close");
  return port;
}
