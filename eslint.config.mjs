import js from "@eslint/js";
import globals from "globals";

export default [
  { ignores: [".tools/", "**/.venv/"] },
  js.configs.recommended,
  { files: ["**/*.mjs"], languageOptions: { globals: globals.node } },
  { rules: { eqeqeq: "error", "no-var": "error", "prefer-const": "error" } },
];
