import canonicalize from "canonicalize";
import { lazy } from "./lazy.ts";

const crypto = lazy(() => process.getBuiltinModule("node:crypto"));

/** 32 hex digits that nobody can guess. */
export function randomHex(): string {
  return crypto().randomUUID().replaceAll("-", "");
}

export function sha256(text: string, encoding: "base64url" | "hex" = "base64url"): string {
  return crypto().hash("sha256", text, encoding);
}

/** 96 bits. With a run's salt in front, it can't be matched against guesses by someone who only reads events. */
export function shortHash(text: string): string {
  return sha256(text).slice(0, 16);
}

/** The same for equal JSON, whatever the order of its keys. */
export function identityOf(json: unknown, salt = ""): string {
  return shortHash(salt + canonicalize(json));
}

export function hmac(key: string, text: string): string {
  return crypto().createHmac("sha256", key).update(text).digest("hex");
}

/** It takes the same time wherever the two differ. */
export function isSameSecret(a: string, b: string): boolean {
  return crypto().timingSafeEqual(Buffer.from(sha256(a)), Buffer.from(sha256(b)));
}
