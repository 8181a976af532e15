import js from "@eslint/js";
import typescript from "typescript-eslint";

export default [
  { ignores: ["**/sdk/", "**/node_modules/"] },
  js.configs.recommended,
  ...typescript.configs.recommended,
  {
    languageOptions: { globals: { WebAssembly: "readonly" } },
    rules: {
      // Namespaces are how AssemblyScript groups functions at no cost, and its `console` is one.
      "@typescript-eslint/no-namespace": "off",
      // An override must take every parameter of the method.
      "@typescript-eslint/no-unused-vars": ["error", { argsIgnorePattern: "^_" }],
    },
  },
];
