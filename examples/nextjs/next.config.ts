import type { NextConfig } from "next";

// Pawl needs no setting here. These keep Next.js from writing an AGENTS.md, and from looking up its security advisories
// on the network during a build. In an app of your own, you may well want both.
export default { agentRules: false, experimental: { agentUpgrade: false } } satisfies NextConfig;
