import { folders, testFixtures } from "../../format/fixture-cases.ts";

// No run of format 1 was ever stored in Postgres.
testFixtures(
  folders.filter((folder) => folder !== "format-1"),
  ["postgres", "pgbouncer"],
);
