import type { Command } from "commander";
import { globalsOf } from "../config.ts";
import { block, print, printJson } from "../output.ts";

export function register(program: Command): void {
  program
    .command("sql")
    .description("Print the SQL that sets up a Postgres store, or brings it up to date; no config is needed")
    .option("--schema <name>", 'the schema that the store is given (default: "pawl")')
    .action(async ({ schema }: { schema?: string }, command: Command) => {
      const { setupSql } = await import("../../persistence/postgres/schema.ts");
      const sql = setupSql({ schema });
      if (globalsOf(command).json) printJson({ sql });
      else print(...block(sql));
    });
}
