// Usage: node sdk/build.js [PROJECT] [OUTPUT]
// Runs the project's own `asc` on its asconfig.json. OUTPUT is PROJECT/module.wasm by default.

import { spawnSync } from "node:child_process";
import { createRequire } from "node:module";
import { resolve } from "node:path";
import process from "node:process";

const project = resolve(process.argv[2] ?? ".");
const output = resolve(process.argv[3] ?? resolve(project, "module.wasm"));

/** @returns {string} the path of the compiler's script */
function findCompiler() {
  try {
    return createRequire(resolve(project, "package.json")).resolve("assemblyscript/bin/asc.js");
  } catch {
    process.stderr.write(`error: the compiler is missing; run \`npm install\` in ${project}\n`);
    return process.exit(1);
  }
}

// An asconfig.json cannot name a transform in a folder: asc would look for a package.
const compiler = [findCompiler(), "--transform", "./sdk/transform.js", "--outFile", output];
process.exit(spawnSync(process.execPath, compiler, { cwd: project, stdio: "inherit" }).status ?? 1);
