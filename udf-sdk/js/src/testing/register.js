// For `node --import`: lets tests import `.ts` files on a Node before 22.18, which cannot by itself.

import module from "node:module";

if (!Reflect.get(process.features, "typescript")) {
  process.setSourceMapsEnabled(true);
  module.register("./loader.js", import.meta.url);
}
