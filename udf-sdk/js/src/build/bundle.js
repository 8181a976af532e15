// Makes one script of a project, its dependencies and the SDK.

/** @import * as Esbuild from "esbuild" */
import { isBuiltin } from "node:module";
import { join, resolve, sep } from "node:path";
import { fileURLToPath } from "node:url";
import { originsOf } from "./origins.js";
import { BuildError, findEntry, loadTool } from "./project.js";

const SOURCE = fileURLToPath(new URL("..", import.meta.url));
const MAIN = "<main>";

/**
 * Replaces esbuild's advice to build for Node, which cannot help here.
 * @type {(message: Esbuild.Message) => Esbuild.Message}
 */
function advise(message) {
  const [, name] = /^Could not resolve "(.*)"$/.exec(message.text) ?? [];
  if (!name) return message;
  const text = isBuiltin(name)
    ? "A module runs on QuickJS in a sandbox, without Node's built-in modules."
    : "If it is a package, add it with `npm install`.";
  return { ...message, notes: [{ text, location: null }] };
}

/** @param {string} project */
export async function bundle(project) {
  const entry = findEntry(project);
  /** @type {typeof Esbuild} */
  const esbuild = await loadTool(project, "esbuild");
  const contents = `
    import { serve } from ${JSON.stringify(join(SOURCE, "guest", "serve.js"))};
    import * as exported from ${JSON.stringify(entry)};
    export const { manifest, call } = serve(exported, wasmillOrigins());`;

  let result;
  try {
    result = await esbuild.build({
      stdin: { contents, resolveDir: project, sourcefile: MAIN },
      absWorkingDir: project,
      outfile: "bundle.js",
      write: false,
      bundle: true,
      format: "esm",
      target: "es2024",
      // Packages' builds for browsers do without Node's modules.
      platform: "browser",
      define: { "process.env.NODE_ENV": '"production"', global: "globalThis" },
      // Every import of the SDK must reach the copy that serves the functions.
      alias: { wasmill: join(SOURCE, "index.js") },
      external: ["wasmill:*", "wasi:*"],
      sourcemap: "external",
      sourcesContent: false,
      logLevel: "silent",
    });
  } catch (error) {
    const { errors } = /** @type {Partial<Esbuild.BuildFailure>} */ (error);
    if (!errors) throw error;
    const messages = await esbuild.formatMessages(errors.map(advise), { kind: "error" });
    throw new BuildError(`cannot bundle ${entry}\n${messages.join("").trimEnd()}`);
  }

  const [map, code] = result.outputFiles.map((file) => file.text);
  const hidden = (/** @type {string} */ source) =>
    source === MAIN || resolve(project, source).startsWith(resolve(SOURCE) + sep);
  const origins = originsOf(code, map, hidden);
  return {
    // The table goes last, where it moves no line.
    code: `${code}\nfunction wasmillOrigins() { return ${JSON.stringify(origins)}; }\n`,
    origins,
    warnings: await esbuild.formatMessages(result.warnings, { kind: "warning" }),
  };
}
