// Bundling, with the tools that `check` installs. The host's tests cover the component.

import assert from "node:assert/strict";
import { spawnSync } from "node:child_process";
import { mkdirSync, mkdtempSync, realpathSync, rmSync, symlinkSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { dirname, join } from "node:path";
import { test } from "node:test";
import { fileURLToPath } from "node:url";
import { bundle } from "../src/build/bundle.js";
import { makeConsole } from "../src/guest/console.js";
import { userFrames } from "../src/guest/trace.js";

const TOOLS = fileURLToPath(new URL("../../../.tools/js/node_modules", import.meta.url));

function project(context, files) {
  const folder = realpathSync(mkdtempSync(join(tmpdir(), "wasmill-")));
  context.after(() => rmSync(folder, { recursive: true }));
  symlinkSync(TOOLS, join(folder, "node_modules"));
  for (const [name, content] of Object.entries({ "package.json": "{}", ...files })) {
    mkdirSync(dirname(join(folder, name)), { recursive: true });
    writeFileSync(join(folder, name), content);
  }
  return folder;
}

test("a stack names the user's files and lines, and leaves out the SDK's", async (context) => {
  const { code, origins } = await bundle(
    project(context, {
      "src/index.ts": `import { map, text } from "wasmill";
        import { refuse } from "./ré fuse.js";
        interface Erased {}

        export const f = map({ input: text, output: text }, (value: string) => refuse(value));`,
      "src/ré fuse.js": `// A comment that the bundle lacks.\nexport function refuse() { throw new Error("no"); }`,
    }),
  );
  const lines = code.split("\n");
  const at = (text) => {
    const line = lines.findIndex((candidate) => candidate.includes(text));
    return `componentize-qjs:user.js:${line + 1}:${lines[line].indexOf(text) + 1}`;
  };
  const stack = [
    `    at refuse (${at('new Error("no")')})`,
    "    at forEach (native)",
    `    at <anonymous> (${at("refuse(value)")})`,
    `    at eachRecord (${at("function eachRecord")})`,
    `    at <anonymous> (${at("wasmillOrigins()")})`,
  ];
  assert.deepEqual(userFrames(stack.join("\n"), origins), [
    "refuse at src/ré fuse.js:2",
    "<anonymous> at src/index.ts:5",
  ]);
});

test("a project that cannot be bundled is told why", async (context) => {
  await assert.rejects(bundle(project(context, {})), /name the entry file as `main`/);
  const files = { "index.js": 'import "node:fs";' };
  await assert.rejects(bundle(project(context, files)), /index.js:1:7[^]*without Node's built-in/);
});

test("Node runs TypeScript with the SDK's import, and an error keeps its line", (context) => {
  const folder = project(context, {
    "package.json": '{ "type": "module" }',
    "main.js": 'import { refuse } from "./typed.ts";\nrefuse("no");',
    "typed.ts": `interface Erased {}

      export function refuse(reason: string): never { throw new Error(reason); }`,
  });
  const register = new URL("../src/testing/register.js", import.meta.url).href;
  const options = { cwd: folder, encoding: "utf8" };
  const { stderr } = spawnSync(process.execPath, ["--import", register, "main.js"], options);
  assert.match(stderr, /Error: no\n\s+at refuse .*typed\.ts:3:/);
});

test("the console formats its arguments, at the method's level", () => {
  const lines = [];
  const console = makeConsole((...line) => lines.push(line));
  const cycle = [];
  cycle.push(cycle);
  console.log("%s is 100%% %d", "it", 1n, { a: ["b"], c: new Set([1]) });
  console.warn("50%s");
  console.error(new TypeError("no"), cycle);
  assert.deepEqual(lines, [
    [1, 'it is 100% 1 {a: ["b"], c: [1]}'],
    [2, "50%s"],
    [3, "TypeError: no [[[[...]]]]"],
  ]);
});
