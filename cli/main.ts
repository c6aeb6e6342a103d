#!/usr/bin/env node
import { CommanderError } from "commander";
import { globalsOf } from "./config.ts";
import { reportError } from "./errors.ts";
import { EXIT } from "./exit-codes.ts";
import { createProgram } from "./program.ts";

const streams = [process.stdout, process.stderr];
for (const stream of streams)
  stream.on("error", (error: NodeJS.ErrnoException) => {
    // A reader such as `head` has seen enough. The runs in flight still deserve their end.
    if (error.code !== "EPIPE") throw error;
  });

const program = createProgram();
try {
  await program.parseAsync();
} catch (error) {
  if (error instanceof CommanderError) process.exitCode = error.exitCode === 0 ? 0 : EXIT.usage;
  else process.exitCode = reportError(error, globalsOf(program).json);
}

// A config may leave a pool or a timer of its own open, which would keep a finished command alive.
await Promise.all(streams.map((stream) => new Promise((flushed) => stream.write("", flushed))));
process.exit();
