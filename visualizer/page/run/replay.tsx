import type { ComponentChildren } from "preact";
import type { ReplayDifference } from "../../../integrations/replay/report.ts";
import type { RunView } from "../../../run/result.ts";
import type { Replayed } from "../../api/replays.ts";
import { type CostUnit, usageText } from "../../figures.ts";
import { linkTo, searchOf } from "../address.ts";
import { Conversation } from "../conversation/index.tsx";
import { filterBy } from "../lists.tsx";
import { Choice, Problem, Status, Text, Value } from "../parts.tsx";
import { useAnswer } from "../requests.ts";
import type { RunProps } from "../store.ts";
import { Result } from "./outcome.tsx";

const VERDICTS: Record<Replayed["verdict"], [words: string, tone: string]> = {
  same: ["It takes the same path to the same result.", "accepted"],
  changed: ["It goes another way with the same replies and results.", "degraded"],
  diverged: ["It needs something that was never recorded, so nobody knows how it would end.", "transferred"],
};

function Difference({ runId, of }: { runId: string; of: ReplayDifference }) {
  const { message, path, before, after } = of;
  const label = (side: string): string => (path ? `${side}: ${path}` : side);
  return (
    <>
      <p>
        <Text of={message} /> {of.runId !== runId && <a href={linkTo("runs", of.runId)}>That is in a child run.</a>}
      </p>
      <div class="values">
        <Value label={label("Before")} of={before} />
        <Value label={label("Now")} of={after} />
      </div>
    </>
  );
}

function Verdict({ address, runId, replayed }: RunProps & { replayed: Replayed }) {
  const { verdict, difference, newlyFailing, version, versions } = replayed;
  const [words, tone] = VERDICTS[verdict];
  const options = Object.fromEntries(versions.map((each) => [each, `Version ${each}`]));
  return (
    <section class="card verdict" aria-label="Verdict">
      <header>
        <span class={`status tone-${tone}`}>{verdict}</span>
        <h2>{words}</h2>
        {versions.length > 1 && (
          <Choice label="Under" value={String(version)} options={options} onChoose={filterBy(address, "version")} />
        )}
      </header>
      {difference && <Difference runId={runId} of={difference} />}
      {newlyFailing.map(({ code, message = "" }) => (
        <p class="notice tone-failed">
          Newly fails: <code>{code}</code> <Text of={message} />
        </p>
      ))}
      <p class="muted small">
        Replayed under version {version} of the workflow, as the studio's config has it. No model and no tool was
        called, and nothing was stored.
      </p>
    </section>
  );
}

function Ending({
  name,
  view,
  unit,
  children,
}: {
  name: string;
  view: RunView;
  unit: CostUnit;
  children?: ComponentChildren;
}) {
  return (
    <section class="card outcome" aria-label={name}>
      <header>
        <h2>{name}</h2>
        {!children && <Status of={view.status} />}
        <span class="muted small">{usageText(view.usage, unit)}</span>
      </header>
      {children ?? <Result view={view} />}
    </section>
  );
}

/** A run beside what the config's workflow makes of its recording. */
export function Replay(props: RunProps) {
  const { address, setup, runId, run } = props;
  const { version } = address.query;
  const { answer: replayed, problem } = useAnswer<Replayed>(`replays/of/${runId}${searchOf({ version })}`);
  if (!replayed || !run.view) return problem ? <Problem of={problem} /> : <p class="loading muted">Replaying…</p>;
  const { verdict, after, difference, path } = replayed;
  const unit = setup.costUnit;
  const differsAt = difference?.runId === runId ? difference.sequence : undefined;
  return (
    <>
      <Verdict {...props} replayed={replayed} />
      <div class="sides">
        <Ending name="Original" view={run.view} unit={unit} />
        <Conversation address={address} story={run} path={`runs/${runId}`} unit={unit} />
        <Ending name="Replay" view={after} unit={unit}>
          {verdict === "diverged" ? <p class="muted">It stopped where it diverged.</p> : undefined}
        </Ending>
        <Conversation key={path} address={address} story={replayed} path={path} unit={unit} replay={{ differsAt }} />
      </div>
    </>
  );
}
