// Strips types with the project's own esbuild.

/** @import * as Esbuild from "esbuild" */
import { readFile } from "node:fs/promises";
import { dirname } from "node:path";
import { fileURLToPath } from "node:url";
import { loadTool } from "../build/project.js";

/** @type {import("node:module").LoadHook} */
export async function load(url, context, next) {
  const path = url.startsWith("file:") ? fileURLToPath(url) : "";
  if (!/\.m?ts$/.test(path)) return next(url, context);
  /** @type {typeof Esbuild} */
  const esbuild = await loadTool(dirname(path), "esbuild");
  const { code } = await esbuild.transform(await readFile(path, "utf8"), {
    loader: "ts",
    sourcefile: path,
    sourcemap: "inline",
  });
  return { format: "module", source: code, shortCircuit: true };
}
