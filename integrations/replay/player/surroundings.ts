import type { LanguageModel } from "../../../base/model.ts";
import type { Environment } from "../../../runtime/environment.ts";
import type { Recording } from "../recording/recording.ts";
import type { LiveSpend, ReplayedCall } from "../report.ts";
import type { LiveModel } from "./live.ts";
import type { ReplayClock } from "./scratch.ts";

/** What the runs of one replay share. */
export interface Surroundings {
  readonly recording: Recording;
  /** Reads the recorded runs. */
  readonly originals: Environment;
  readonly clock: ReplayClock;
  readonly signal: AbortSignal | undefined;
  readonly live: LiveModel | undefined;
  readonly reusesReplies: boolean;
  readonly modelCalls: ReplayedCall[];
  readonly liveSpend: LiveSpend;
  /** The model of a workflow that names none: the harness's, or else one with the recorded name. */
  modelFor(recorded: Pick<LanguageModel, "provider" | "modelId"> | undefined): LanguageModel | undefined;
}
