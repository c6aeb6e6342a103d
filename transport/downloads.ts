import { type Attachment, attachmentIn } from "../base/files.ts";
import type { LanguageModel } from "../base/model.ts";

/** What is left for the files of one prompt or one result. */
export interface DownloadRoom {
  bytes: number;
}

/** Their base64 has to fit in one payload. */
export const downloadRoom = (): DownloadRoom => ({ bytes: 20 * 2 ** 20 });

type UrlPatterns = Record<string, RegExp[]>;

/**
 * The part itself, unless it is a file on the web that the model's provider doesn't fetch. Then it is the same file with
 * its bytes. The SDK's own download refuses private addresses, also behind a redirect.
 */
export async function fetchedFor<Part extends { type: string }>(
  model: LanguageModel,
  part: Part,
  room: DownloadRoom,
  abortSignal: AbortSignal,
): Promise<Part> {
  const file: Attachment | undefined = attachmentIn(part);
  if (file?.data.type !== "url" || !/^https?:$/.test(file.data.url.protocol)) return part;
  const supportedUrls = await (model as { supportedUrls?: UrlPatterns | PromiseLike<UrlPatterns> }).supportedUrls;
  if (!supportedUrls) return part;
  const { downloadBlob, isUrlSupported } = await import("@ai-sdk/provider-utils");
  const url = file.data.url.href;
  if (isUrlSupported({ url, mediaType: file.mediaType, supportedUrls })) return part;

  const isVague = /^(?:[^/]*|.*\/\*|application\/octet-stream)$/.test(file.mediaType);
  const asFile = (changes: object): Part => ({ ...file, type: "file", ...changes }) as unknown as Part;
  try {
    const blob = await downloadBlob(url, { maxBytes: room.bytes, abortSignal });
    room.bytes -= blob.size;
    const mediaType = (isVague && blob.type.split(";")[0]) || file.mediaType;
    return asFile({ mediaType, data: new Uint8Array(await blob.arrayBuffer()) });
  } catch (error) {
    // Google fetches a URL only if it is told the exact type, and it may reach what this process can't.
    const extension = /\.(png|jpe?g|webp)$/i.exec(file.data.url.pathname)?.[1]?.toLowerCase();
    const mediaType = `image/${extension === "jpg" ? "jpeg" : extension}`;
    if (isVague && extension && isUrlSupported({ url, mediaType, supportedUrls })) return asFile({ mediaType });
    throw error;
  }
}
