import { writeFileSync } from "node:fs";
import { reference } from "../checker/spec/reference.ts";

writeFileSync(new URL("../docs/reference/chart.md", import.meta.url), reference());
