// Node 20 has exact JSON numbers only behind a flag. QuickJS and Node 22 have them by default.

import { setFlagsFromString } from "node:v8";
import { runInNewContext } from "node:vm";

if (typeof JSON.rawJSON !== "function") {
  setFlagsFromString("--harmony-json-parse-with-source");
  JSON.rawJSON = runInNewContext("JSON.rawJSON");
}
