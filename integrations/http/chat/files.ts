import { Problem } from "../problems.ts";

export interface UiFile {
  type: "file";
  url: string;
  mediaType: string;
  filename?: string;
}

export type Attached =
  { type: "text"; text: string } | { type: "file"; data: string; mediaType: string; filename?: string };

const DATA_URL = /^data:([^,;]{0,200})[^,]{0,200}?(;base64)?,/i;
const TEXT_TYPE = /^text\/|^application\/(.+\+)?(json|xml|x-ndjson|(x-)?yaml|toml|sql|javascript|x-sh)$/;
/** Browsers give these for .md and .log files, and on Windows for .csv, as well as for what is not text. */
const UNTOLD_TYPES = ["application/octet-stream", "application/vnd.ms-excel"];
const WRAPPED = /^<file name="([^"]*)" type="([^"]+)">\n([^]*)\n<\/file>$/;

const unreadable = (): Problem => new Problem("invalid_input", "Send each file itself, as a data URL.");

function bytesOf(content: string, isBase64: boolean): Buffer {
  if (isBase64) return Buffer.from(content, "base64");
  const escaped = Buffer.from(content).toString("latin1");
  return Buffer.from(
    escaped.replaceAll(/%([\da-f]{2})/gi, (_, hex: string) => String.fromCharCode(Number.parseInt(hex, 16))),
    "latin1",
  );
}

/** Nothing, if it is not text. Notepad and Excel still write UTF-16 and Windows-1252. */
function textOf(bytes: Buffer, isSaidToBeText: boolean): string | undefined {
  const encoding = { fffe: "utf-16le", feff: "utf-16be" }[bytes.toString("hex", 0, 2)] ?? "utf-8";
  try {
    const text = new TextDecoder(encoding, { fatal: true }).decode(bytes);
    return isSaidToBeText || !text.includes("\0") ? text : undefined;
  } catch {
    return isSaidToBeText ? new TextDecoder("windows-1252").decode(bytes) : undefined;
  }
}

/** A file as a model is given it. OpenAI's, Groq's and Mistral's packages refuse a text file, and all take its text. */
export function attached({ url = "", mediaType: given, filename }: Partial<Omit<UiFile, "type">>): Attached {
  const [header, inUrl, base64] = DATA_URL.exec(url) ?? [];
  if (!header) throw unreadable();
  const content = url.slice(header.length);
  if (base64 && /[^\w+/=-]/.test(content)) throw unreadable();
  const mediaType = (given || inUrl || "application/octet-stream").replace(/\s*;.*/s, "").toLowerCase();
  const isSaidToBeText = TEXT_TYPE.test(mediaType);
  const mayBeText = isSaidToBeText || UNTOLD_TYPES.includes(mediaType);
  const text = mayBeText ? textOf(bytesOf(content, Boolean(base64)), isSaidToBeText) : undefined;
  if (text !== undefined) {
    const [name, type] = [filename ?? "", isSaidToBeText ? mediaType : "text/plain"].map((each) =>
      each.replaceAll('"', "'"),
    );
    return { type: "text", text: `<file name="${name}" type="${type}">\n${text}\n</file>` };
  }
  if (content === "") throw new Problem("invalid_input", "A file is empty.");
  return { type: "file", data: url, mediaType, ...(filename && { filename }) };
}

/** The file that `attached` made this text of, if it did. */
export function fileIn(text: string): UiFile | undefined {
  const [, filename, mediaType, content = ""] = WRAPPED.exec(text) ?? [];
  if (!mediaType) return undefined;
  const url = `data:${mediaType};base64,${Buffer.from(content).toString("base64")}`;
  return { type: "file", url, mediaType, ...(filename && { filename }) };
}
