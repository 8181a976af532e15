// Builds a project as a Wasmill module: node build.js [PROJECT [OUTPUT]]

/** @import * as Qjs from "componentize-qjs" */
import { mkdir, realpath, rename, writeFile } from "node:fs/promises";
import { dirname, join } from "node:path";
import process from "node:process";
import { fileURLToPath } from "node:url";
import { bundle } from "./src/build/bundle.js";
import { BuildError, loadTool } from "./src/build/project.js";
import { userFrames } from "./src/guest/trace.js";

/** @type {(folder: string, output: string) => Promise<void>} */
async function build(folder, output) {
  const project = await realpath(folder);
  const { code, origins, warnings } = await bundle(project);
  process.stderr.write(warnings.join(""));

  /** @type {typeof Qjs} */
  const { componentize } = await loadTool(project, "componentize-qjs");
  const witPath = fileURLToPath(new URL("wit", import.meta.url));
  const { component } = await componentize({ witPath, jsSource: code, sync: true }).catch(
    (error) => {
      const [, thrown] =
        /JavaScript module(?: evaluation)?: (?!Failed)(?:Error: )?([^]*)/.exec(error.message) ?? [];
      if (!thrown) throw error;
      const [reason] = thrown.split(/\n\s+at /);
      const frames = userFrames(thrown, origins).map((frame) => `\n    ${frame}`);
      throw new BuildError(
        `the module's top-level code failed: ${reason.trim()}${frames.join("")}`,
      );
    },
  );

  // A job that watches the file must never see half of it.
  const partial = `${output}.${process.pid}.tmp`;
  await mkdir(dirname(output), { recursive: true });
  await writeFile(partial, component);
  await rename(partial, output);
}

const [folder = ".", output = join(folder, "module.wasm"), ...rest] = process.argv.slice(2);
try {
  if (rest.length > 0) throw new BuildError("usage: node build.js [PROJECT [OUTPUT]]");
  await build(folder, output);
} catch (error) {
  if (!(error instanceof BuildError || (error instanceof Error && "syscall" in error))) throw error;
  console.error(`error: ${error.message}`);
  process.exitCode = 1;
}
