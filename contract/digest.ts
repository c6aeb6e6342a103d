import { hash } from "node:crypto";
import canonicalize from "canonicalize";

export function sha256(text: string): string {
  return hash("sha256", text, "base64url");
}

/** 96 bits. With a run's salt in front, it can't be matched against guesses by someone who only reads events. */
export function shortHash(text: string): string {
  return sha256(text).slice(0, 16);
}

/** The same for equal JSON, whatever the order of its keys. */
export function identityOf(json: unknown, salt = ""): string {
  return shortHash(salt + canonicalize(json));
}
