import { MAX_PAYLOAD_BYTES } from "../base/limits.ts";
import { usageError } from "./errors.ts";
import { chunksOf, decodeText, type Format, parseInput, sourceName, tooLarge } from "./input.ts";

/** The `input` of a line that can't be read is the error that says why. */
interface BatchLine {
  line: number;
  input: unknown;
}

/** Splits bytes, not text, so that a line which is too long or badly encoded spoils no other. Too long is undefined. */
async function* splitLines(path: string): AsyncGenerator<Buffer | undefined> {
  let [pieces, size, endedInReturn] = [[] as string[], 0, false];
  const whole = (): Buffer | undefined =>
    size > MAX_PAYLOAD_BYTES ? undefined : Buffer.from(pieces.join(""), "latin1");
  for await (const chunk of chunksOf(path)) {
    const text: string = chunk.toString("latin1", endedInReturn && chunk[0] === 0x0a ? 1 : 0);
    endedInReturn = text.endsWith("\r");
    for (const [at, piece] of text.split(/\r\n?|\n/).entries()) {
      if (at > 0) {
        yield whole();
        [pieces, size] = [[], 0];
      }
      if ((size += piece.length) <= MAX_PAYLOAD_BYTES) pieces.push(piece);
    }
  }
  yield whole();
}

const isBlank = (bytes: Buffer | undefined): boolean => bytes?.toString().trim() === "";

export async function countLines(path: string): Promise<number> {
  let total = 0;
  for await (const bytes of splitLines(path)) if (!isBlank(bytes)) total += 1;
  return total;
}

function inputOf(bytes: Buffer | undefined, format: Format): unknown {
  try {
    return bytes ? parseInput(decodeText(bytes, "The line"), format, "The line") : tooLarge("The line");
  } catch (error) {
    return error;
  }
}

/** The inputs of a batch, as the file is read. */
export async function* readLines(path: string, format: Format): AsyncGenerator<BatchLine> {
  let line = 0;
  for await (const bytes of splitLines(path)) {
    line += 1;
    // Of a list's lines only the last would parse, and it alone would run.
    if (line === 1 && format === "json" && bytes?.toString().trim() === "[")
      throw usageError(
        `${sourceName(path)} is a JSON list. A batch has one value on each line: \`jq -c '.[]'\` makes that.`,
      );
    if (!isBlank(bytes)) yield { line, input: inputOf(bytes, format) };
  }
}
