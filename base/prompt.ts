import type { FileData } from "./model.ts";

// What users' code may hand to Pawl as messages and tool results: all that versions 6 and 7 of the AI SDK allow. What
// Pawl hands back is a `Message`, which is narrower, so that either version takes it.

interface Annotated {
  providerOptions?: Record<string, object>;
}

/** Version 7 tags a file's data, and can name a file that was uploaded to a provider. */
export type AnyFileData =
  | FileData
  | { type: "data"; data: string | Uint8Array | ArrayBuffer }
  | { type: "url"; url: URL; originalUrl?: string }
  | { type: "text"; text: string }
  | { type: "reference"; reference: Record<string, string> }
  | Record<string, string>;

type FileOfAnyVersion = { type: "file" | "reasoning-file"; data: AnyFileData; mediaType: string; filename?: string };

type ModelOutputItem = Annotated &
  (
    | { type: "text"; text: string }
    | FileOfAnyVersion
    | { type: "image-data" | "file-data" | "media"; data: string | Uint8Array; mediaType: string; filename?: string }
    | { type: "image-url" | "file-url"; url: string; mediaType?: string }
    | { type: "image-file-id" | "file-id"; fileId: string | Record<string, string> }
    | { type: "image-file-reference" | "file-reference"; providerReference: Record<string, string> }
    | { type: "custom" }
  );

/** A tool's result as a model is to see it. */
export type ModelOutput = Annotated &
  (
    | { type: "text" | "error-text"; value: string }
    | { type: "json" | "error-json"; value: unknown }
    | { type: "execution-denied"; reason?: string }
    | { type: "content"; value: readonly ModelOutputItem[] }
  );

type PromptPart = Annotated &
  (
    | { type: "text" | "reasoning"; text: string }
    | { type: "image"; image: AnyFileData; mediaType?: string }
    | FileOfAnyVersion
    | { type: "tool-call"; toolCallId: string; toolName: string; input: unknown; providerExecuted?: boolean }
    | { type: "tool-result"; toolCallId: string; toolName: string; output: ModelOutput }
    | { type: "tool-approval-request" | "tool-approval-response"; approvalId: string }
    | { type: "custom"; kind: string }
  );

export type PromptMessage = Annotated &
  (
    | { role: "system"; content: string }
    | { role: "user" | "assistant" | "tool"; content: string | readonly PromptPart[] }
  );
