import type { Actor } from "../execution/execution.ts";
import type { ActorName } from "../run/states.ts";
import { admission } from "./admission.ts";
import { approval } from "./approval.ts";
import { clearance } from "./clearance/index.ts";
import { dispatch } from "./dispatch.ts";
import { fallback } from "./fallback.ts";
import { invocation } from "./invocation.ts";
import { preparation } from "./preparation.ts";
import { reservation } from "./reservation.ts";
import { routing } from "./routing.ts";
import { screening } from "./screening.ts";
import { validation } from "./validation/index.ts";

export const actors: Record<ActorName, Actor> = {
  admission,
  routing,
  preparation,
  clearance,
  invocation,
  validation,
  fallback,
  screening,
  reservation,
  dispatch,
  approval,
};
