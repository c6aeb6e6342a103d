import { useEffect, useRef, useState } from "preact/hooks";
import type { Block, FileBlock, Passage } from "../../api/passages.ts";
import { Problem, Text } from "../parts.tsx";
import { useAnswer } from "../requests.ts";
import { plural } from "../wording.ts";

const ROLES = { system: "System", user: "User", assistant: "Assistant", tool: "Tool" };

const isImage = (block: Block): boolean =>
  block.kind === "file" && block.mediaType.startsWith("image/") && block.bytes !== undefined;

/** Drawn from its bytes. So the page needs no address for it, and what is no bitmap, such as SVG, is never run. */
function Picture({ base64, name }: { base64: string; name: string }) {
  const canvas = useRef<HTMLCanvasElement>(null);
  const [isBroken, setBroken] = useState(false);
  useEffect(() => {
    function draw(bitmap: ImageBitmap): void {
      if (!canvas.current) return;
      Object.assign(canvas.current, { width: bitmap.width, height: bitmap.height });
      canvas.current.getContext("2d")?.drawImage(bitmap, 0, 0);
      bitmap.close();
    }
    const bytes = Uint8Array.from(atob(base64), (character) => character.charCodeAt(0));
    createImageBitmap(new Blob([bytes])).then(draw, () => setBroken(true));
  }, [base64]);
  if (isBroken) return <p class="muted small">This image can't be drawn here.</p>;
  return <canvas ref={canvas} role="img" aria-label={name} width={0} height={0} />;
}

function File({ file: { mediaType, name, bytes, base64, address } }: { file: FileBlock }) {
  const facts = [name, mediaType, bytes !== undefined && plural(bytes, "byte"), address && `not fetched: ${address}`];
  return (
    <figure class="file">
      {base64 && <Picture base64={base64} name={name ?? "Image"} />}
      <figcaption class="muted small">
        <Text of={facts.filter(Boolean).join(" · ")} />
      </figcaption>
    </figure>
  );
}

function blockOf(block: Block) {
  if (block.kind === "file") return <File file={block} />;
  if (block.kind === "result")
    return (
      <p class={block.isError ? "block-result danger" : "block-result"} title={block.id}>
        {block.isError ? "Error" : "Result"} of{" "}
        <b>
          <Text of={block.tool} />
        </b>
      </p>
    );
  const text = (
    <pre class={`block-${block.kind}`}>
      <Text of={block.text} />
    </pre>
  );
  if (block.kind === "reasoning")
    return (
      <details>
        <summary class="small">Reasoning</summary>
        {text}
      </details>
    );
  if (block.kind !== "call") return text;
  return (
    <div class="tool-call" title={block.id}>
      <b>
        <Text of={block.tool} />
      </b>
      {text}
    </div>
  );
}

/** A passage that is abridged is made whole on request. One with an image is as soon as it comes into view. */
export function Blocks({ passage }: { passage: Passage }) {
  const frame = useRef<HTMLDivElement>(null);
  const [isWanted, setWanted] = useState(false);
  const { answer: whole, problem } = useAnswer<Passage>(isWanted ? passage.whole : undefined);
  useEffect(() => {
    if (!frame.current || !passage.whole || !passage.blocks.some(isImage)) return undefined;
    const observer = new IntersectionObserver(([seen]) => seen?.isIntersecting && setWanted(true), {
      rootMargin: "400px",
    });
    observer.observe(frame.current);
    return () => observer.disconnect();
  }, [passage.whole]);
  return (
    <div ref={frame} class="blocks">
      {(whole ?? passage).blocks.map(blockOf)}
      {passage.blocks.length === 0 && <p class="muted">(empty)</p>}
      {passage.whole && !isWanted && (
        <button type="button" class="link" onClick={() => setWanted(true)}>
          Show all
        </button>
      )}
      <Problem of={problem} />
    </div>
  );
}

/** A message under the name of whoever it is from. */
export function Said({ passage, isNew }: { passage: Passage; isNew?: boolean }) {
  const { role = "user" } = passage;
  return (
    <article class={`said from-${role}${isNew ? " is-new" : ""}`} data-role={role}>
      <h3>
        {ROLES[role]} {isNew && <span class="status tone-accepted">new</span>}
      </h3>
      <Blocks passage={passage} />
    </article>
  );
}
