import { type Browser, chromium } from "playwright-core";
import { findProgram } from "./programs.ts";

// Left to itself, Chromium calls its maker's servers at every start.
const STAY_OFFLINE = [
  "--disable-gpu",
  "--disable-quic",
  "--no-first-run",
  "--disable-background-networking",
  "--disable-component-update",
  "--disable-sync",
];

/** Headless Chromium with an empty profile. Close it when you are done. */
export function launchBrowser(): Promise<Browser> {
  return chromium.launch({ executablePath: findProgram("chromium"), headless: true, args: STAY_OFFLINE });
}
