import { changesBetween } from "../../../base/changes.ts";
import { inexactNumberIn, isExactIfLarge } from "../../../base/numbers.ts";
import { changeText } from "../../decisions.ts";
import { editableJson, Value } from "../parts.tsx";

/** Text is edited as it is, and anything else as JSON. */
const draftOf = (subject: unknown): string => (typeof subject === "string" ? subject : editableJson(subject));

export function readJson(text: string, what: string): unknown {
  // The server could not tell: by then the number would have been rounded.
  const inexact = inexactNumberIn(text, isExactIfLarge);
  if (inexact) throw new Error(`${what} was not sent. ${inexact}`);
  try {
    return JSON.parse(text);
  } catch (error) {
    throw new Error(`${what} is not JSON, so nothing was sent. ${(error as Error).message}`);
  }
}

export function readDraft(subject: unknown, draft: string): unknown {
  return typeof subject === "string" ? draft : readJson(draft, "The correction");
}

export function Changes({ label, from, to }: { label: string; from: unknown; to: unknown }) {
  const lines = changesBetween(from, to).map((change) => changeText(change));
  return <Value label={label} of={lines.join("\n") || "Nothing."} />;
}

/** Half-typed JSON is no mistake yet, so it is complained of only when it is sent. */
function Preview({ subject, draft }: { subject: unknown; draft: string }) {
  try {
    return <Changes label="Your changes" from={subject} to={readDraft(subject, draft)} />;
  } catch {
    return <p class="muted small">This can't be read as JSON yet.</p>;
  }
}

interface EditorProps {
  isCall: boolean;
  subject: unknown;
  /** Left out while the text is as the model wrote it. */
  draft?: string;
  onDraft: (draft: string | undefined) => void;
}

/** The changes stand outside the fold, so that closing it can't hide what a click would send. */
export function Editor({ isCall, subject, draft, onDraft }: EditorProps) {
  const original = draftOf(subject);
  return (
    <>
      <details>
        <summary>{isCall ? "Revise with other arguments" : "Correct the candidate"}</summary>
        <textarea
          aria-label={isCall ? "Other arguments" : "Corrected candidate"}
          class="code"
          rows={Math.min(20, Math.max(6, original.split("\n").length))}
          spellcheck={false}
          value={draft ?? original}
          onInput={({ currentTarget: { value } }) => onDraft(value === original ? undefined : value)}
        />
        <button type="button" disabled={draft === undefined} onClick={() => onDraft(undefined)}>
          Undo my changes
        </button>
      </details>
      {draft !== undefined && <Preview subject={subject} draft={draft} />}
    </>
  );
}
