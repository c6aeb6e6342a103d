import type { ActorName } from "../contract/states.ts";
import { admission } from "./admission.ts";
import { approval } from "./approval.ts";
import { clearance } from "./clearance.ts";
import { dispatch } from "./dispatch.ts";
import { fallback } from "./fallback.ts";
import { invocation } from "./invocation.ts";
import type { Actor } from "./job.ts";
import { preparation } from "./preparation.ts";
import { routing } from "./routing.ts";
import { screening } from "./screening.ts";
import { validation } from "./validation.ts";

export const actors: Record<ActorName, Actor> = {
  admission,
  routing,
  preparation,
  clearance,
  invocation,
  validation,
  fallback,
  screening,
  dispatch,
  approval,
};
