// A plugin for asc, which build.js loads. It lets the project's classes travel as JSON, and
// gives `Date.now` the host's clock.

import { createRequire } from "node:module";
import { resolve } from "node:path";
import { pathToFileURL } from "node:url";

export default class WasmillTransform {
  async afterParse(parser) {
    // The compiler is among the project's packages, which this file may not be.
    const require = createRequire(resolve(this.baseDir, "package.json"));
    const path = require.resolve("assemblyscript/dist/assemblyscript.js");
    const compiler = await import(pathToFileURL(path));

    for (const source of parser.sources) {
      if (source.internalPath === "~lib/date") redirectClock(source);
      if (source.isLibrary) continue;
      for (const declaration of classesIn(compiler, source.statements)) {
        declaration.members.push(...jsonMethods(compiler, declaration));
      }
    }
  }
}

/** The standard `Date` imports its clock from the bindings to JavaScript. */
function redirectClock(source) {
  const bindings = source.statements.find((node) => node.internalPath === "~lib/bindings/dom");
  bindings.internalPath = "sdk/src/system";
}

function* classesIn(compiler, statements) {
  for (const node of statements) {
    if (node.kind === compiler.NodeKind.NamespaceDeclaration) {
      yield* classesIn(compiler, node.members);
    } else if (node.kind === compiler.NodeKind.ClassDeclaration) {
      if (!node.is(compiler.CommonFlags.Ambient)) yield node;
    }
  }
}

/** What src/json calls on an object. asc compiles a method only if it is called. */
function jsonMethods(compiler, declaration) {
  const fields = declaration.members
    .filter((member) => member.kind === compiler.NodeKind.FieldDeclaration)
    .filter((field) => field.type && !field.is(compiler.CommonFlags.Static))
    .map((field) => ({
      name: field.name.text,
      type: field.type.range.toString(),
      // A class is only read if its constructor needs no arguments, so a parameter has a default.
      isRequired: !field.initializer && field.parameterIndex < 0 && !field.type.isNullable,
    }));
  const inherited = (call) => (declaration.extendsType ? `super.${call};` : "");

  const reads = fields.map(
    ({ name, type }) =>
      `if (name == "${name}") return reader.readField<${type}>("${name}", ` +
      `changetype<usize>(this), offsetof<this>("${name}"));`,
  );
  const checks = fields
    .filter((field) => field.isRequired)
    .map(({ name }) => `reader.requireField("${name}");`);
  const writes = fields.map(
    ({ name, type }) => `writer.writeMember<${type}>("${name}", this.${name});`,
  );
  const text = `class Methods {
    __readJsonField<__Reader>(reader: __Reader, name: string): bool {
      ${reads.join("\n")}
      return ${inherited("__readJsonField<__Reader>(reader, name)") || "false;"}
    }
    __requireJsonFields<__Reader>(reader: __Reader): void {
      ${inherited("__requireJsonFields<__Reader>(reader)")}
      ${checks.join("\n")}
    }
    __writeJsonFields<__Writer>(writer: __Writer): void {
      ${inherited("__writeJsonFields<__Writer>(writer)")}
      ${writes.join("\n")}
    }
  }`;

  // asc wants a method in its class's file. The padding makes an error point at the class.
  const { source, start } = declaration.range;
  const parser = new compiler.Parser();
  parser.parseFile("\n".repeat(source.lineAt(start) - 1) + text, source.normalizedPath, false);
  return parser.sources[0].statements[0].members;
}
