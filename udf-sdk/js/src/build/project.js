// Finds a project's entry file and tools.

import { existsSync, readFileSync } from "node:fs";
import { createRequire } from "node:module";
import { join, resolve } from "node:path";
import { pathToFileURL } from "node:url";

const ENTRIES = ["src/index.ts", "src/index.js", "index.ts", "index.js"];

/** A fault of the project, whose message says all that the user needs. */
export class BuildError extends Error {}

/** @type {(project: string) => string} */
export function findEntry(project) {
  const manifest = join(project, "package.json");
  let main;
  try {
    ({ main } = JSON.parse(readFileSync(manifest, "utf8")));
  } catch (error) {
    throw new BuildError(
      `cannot read ${manifest}: ${error instanceof Error ? error.message : error}`,
    );
  }
  const candidates = typeof main === "string" ? [main] : ENTRIES;
  const entry = candidates.map((name) => resolve(project, name)).find(existsSync);
  if (entry) return entry;
  throw new BuildError(
    `${project} has no ${candidates.join(" or ")}; name the entry file as \`main\` in package.json`,
  );
}

/**
 * Loads a tool from the project's packages. The SDK may be a link to elsewhere, and have none.
 * @param {string} project
 * @param {string} name
 */
export async function loadTool(project, name) {
  let path;
  try {
    path = createRequire(join(project, "package.json")).resolve(name);
  } catch {
    throw new BuildError(
      `${name} is not installed; list it in devDependencies, and run \`npm install\` in ${project}`,
    );
  }
  return import(pathToFileURL(path).href);
}
