import type { Workflow } from "pawl";
import { apology } from "../../examples/embedded/workflow.ts";
import { invoice } from "../../examples/invoice/workflow.ts";
import { cleanUp } from "../../examples/plan-review/workflow.ts";
import { lead } from "../../examples/research/workflow.ts";
import { support as saas } from "../../examples/saas/workflow.ts";
import { support } from "../../examples/support/workflow.ts";

export const EXAMPLES: Record<string, Workflow> = {
  invoice,
  support,
  "plan-review": cleanUp,
  saas,
  embedded: apology,
  research: lead,
};
