import type { ComponentChildren } from "preact";
import { useState } from "preact/hooks";
import type { SentCall } from "../../api/sent.ts";
import { tokensText } from "../../figures.ts";
import { Facts, Problem, Value } from "../parts.tsx";
import { useAnswer } from "../requests.ts";
import { plural } from "../wording.ts";
import { Said } from "./passage.tsx";

/** Messages that the call before had too are folded away where they would push the new ones out of sight. */
function isLong(stretch: SentCall["messages"]): boolean {
  const texts = stretch.flatMap(({ blocks }) => blocks.map((block) => ("text" in block ? block.text : "")));
  return stretch.length > 4 || texts.join("").length > 1_500;
}

/** Its content is made only once it is opened. */
function Fold({ summary, children }: { summary: string; children: () => ComponentChildren }) {
  const [isOpen, setOpen] = useState(false);
  return (
    <details class="fold" onToggle={(event) => setOpen(event.currentTarget.open)}>
      <summary>{summary}</summary>
      {isOpen && <div class="stack">{children()}</div>}
    </details>
  );
}

function Messages({ call: { messages, changed } }: { call: SentCall }) {
  const stretches: SentCall["messages"][] = [];
  for (const message of messages) {
    const last = stretches.at(-1);
    if (last?.[0]?.isNew === message.isNew) last.push(message);
    else stretches.push([message]);
  }
  const said = (stretch: SentCall["messages"]) =>
    stretch.map((message) => <Said passage={message} isNew={changed && message.isNew} />);
  return (
    <section class="stack" aria-label="Messages">
      {stretches.map((stretch) =>
        stretch[0]?.isNew || !isLong(stretch) ? (
          said(stretch)
        ) : (
          <Fold summary={`${plural(stretch.length, "message")}, as in the call before`}>{() => said(stretch)}</Fold>
        ),
      )}
    </section>
  );
}

function Raw({ path }: { path: string }) {
  const { answer, problem } = useAnswer(`${path}/raw`);
  return problem ? <Problem of={problem} /> : <Value label="What harness.modelCall gives" of={answer} />;
}

function newsOf({ messages, changed, dropped }: SentCall): string {
  const all = plural(messages.length, "message");
  if (!changed) return all;
  const news = `${all}, ${messages.filter(({ isNew }) => isNew).length || "none"} new`;
  return dropped > 0 ? `${news}, ${dropped} left out since the call before` : news;
}

interface SentProps {
  /** The run's, in the API. */
  path: string;
  attemptId: string;
  /** The call is read again once it has its outcome. */
  hasEnded: boolean;
}

/** One request to a model as it was sent, with what is new in it marked, and the reply. */
export function Sent({ path, attemptId, hasEnded }: SentProps) {
  const callPath = `${path}/calls/${encodeURIComponent(attemptId)}`;
  const { answer: call, problem } = useAnswer<SentCall>(callPath, hasEnded);
  if (!call) return problem ? <Problem of={problem} /> : <p class="muted">Loading…</p>;
  const { model, tools, settings, changed, reply, usage } = call;
  const names = tools.map(({ name }) => name).join(", ");
  return (
    <div class="stack sent" data-attempt={attemptId}>
      <Facts
        of={{
          Model: `${model.provider}/${model.modelId}`,
          Sent: newsOf(call),
          Usage: usage && tokensText(usage),
          "Begins anew because of": call.break?.join(", "),
        }}
      />
      {tools.length > 0 && (
        <Fold summary={`${plural(tools.length, "tool")}${changed?.tools ? " (changed)" : ""}: ${names}`}>
          {() => <Value label="Tools" of={tools} />}
        </Fold>
      )}
      {Object.keys(settings).length > 0 && (
        <Fold summary={`Settings${changed?.settings ? " (changed)" : ""}: ${Object.keys(settings).join(", ")}`}>
          {() => <Value label="Settings" of={settings} />}
        </Fold>
      )}
      <Messages call={call} />
      <section class="stack reply" aria-label="Reply">
        <h3>Reply</h3>
        {reply ? <Said passage={reply} /> : <p class="muted">{hasEnded ? "The call failed." : "None is recorded."}</p>}
      </section>
      <Fold summary="As JSON">{() => <Raw path={callPath} />}</Fold>
    </div>
  );
}
