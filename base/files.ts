import type { ProviderOptions } from "./model.ts";
import type { AnyFileData } from "./prompt.ts";

// The AI SDK has a dozen ways to write a file, in a message or in a tool's result. This reads them all as one.

/** As version 4 of the SDK's model specification has it. */
export type FileContent =
  | { type: "data"; data: string | Uint8Array }
  | { type: "url"; url: URL; originalUrl?: string }
  | { type: "text"; text: string }
  | { type: "reference"; reference: Record<string, string> };

export interface Attachment {
  data: FileContent;
  /** "image/*" for an image of unknown kind. */
  mediaType: string;
  filename?: string;
  providerOptions?: ProviderOptions;
}

interface AnyPart extends Partial<Omit<Attachment, "data">> {
  type: string;
  image?: AnyFileData;
  data?: AnyFileData;
  url?: string;
  fileId?: string | Record<string, string>;
  providerReference?: Record<string, string>;
}

type Unpacked = { data: FileContent; mediaType?: string };

function percentDecode(text: string): Uint8Array {
  const bytes = Buffer.from(text).toString("latin1");
  const decoded = bytes.replace(/%([\da-f]{2})/gi, (_, hex: string) => String.fromCharCode(Number.parseInt(hex, 16)));
  return Buffer.from(decoded, "latin1");
}

/** Base64, a data URL or a URL. */
function unpackText(text: string): Unpacked {
  const header = /^data:([^;,]*)(;[^,]*)?,/i.exec(text);
  if (header) {
    const body = text.slice(header[0].length);
    const data = header[2]?.endsWith(";base64") ? body : percentDecode(body);
    return { data: { type: "data", data }, mediaType: header[1] || undefined };
  }
  if (!/^[a-z][a-z\d+.-]{0,30}:/i.test(text)) return { data: { type: "data", data: text } };
  // Parsing escapes some characters, and a bucket wants its object's name as it was written.
  const url = new URL(text);
  return { data: url.href === text ? { type: "url", url } : { type: "url", url, originalUrl: text } };
}

function unpack(file: AnyFileData): Unpacked {
  if (typeof file === "string" || file instanceof URL) return unpackText(String(file));
  if (file instanceof Uint8Array) return { data: { type: "data", data: file } };
  if (file instanceof ArrayBuffer) return { data: { type: "data", data: new Uint8Array(file) } };
  const tagged = file as FileContent;
  if (tagged.type === "data") return unpack(tagged.data);
  if (tagged.type === "url") return unpack(tagged.originalUrl ?? tagged.url);
  if (tagged.type === "text" || tagged.type === "reference") return { data: tagged };
  return { data: { type: "reference", reference: file as Record<string, string> } };
}

const IMAGE_SIGNATURES: [RegExp, string][] = [
  [/^89504e47/, "image/png"],
  [/^ffd8/, "image/jpeg"],
  [/^47494638/, "image/gif"],
  [/^52494646.{8}57454250/, "image/webp"],
];

/** Providers refuse a PNG that is called a JPEG, so its first bytes count for more than its label. */
function imageTypeOf(content: FileContent): string | undefined {
  if (content.type !== "data") return undefined;
  const { data } = content;
  const head = typeof data === "string" ? Buffer.from(data.slice(0, 16), "base64") : Buffer.from(data.subarray(0, 12));
  return IMAGE_SIGNATURES.find(([signature]) => signature.test(head.toString("hex")))?.[1];
}

const FILE_TYPES = /^(?:image|file|media|reasoning-file)/;

/** The file that a part of a message or of a tool's result is, if it is one. An id alone is taken for `provider`'s. */
export function attachmentIn(part: { type: string }, provider = ""): Attachment | undefined {
  if (!FILE_TYPES.test(part.type)) return undefined;
  const { type, image, data, url, fileId, providerReference, filename, providerOptions, ...given } = part as AnyPart;
  const reference = typeof fileId === "string" ? { [provider]: fileId } : (fileId ?? providerReference);
  const found = unpack(image ?? data ?? url ?? reference ?? "");
  const label =
    found.mediaType ?? given.mediaType ?? (type.startsWith("image") ? "image/*" : "application/octet-stream");
  const mediaType = label.startsWith("image")
    ? (imageTypeOf(found.data) ?? label.replace(/^image$/, "image/*"))
    : label;
  return { data: found.data, mediaType, filename, providerOptions };
}
