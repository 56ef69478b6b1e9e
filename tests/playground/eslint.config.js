// Run from the repository's root, to which these patterns are relative.

import js from "@eslint/js";
import globals from "globals";

const htmlSinks = ["innerHTML", "outerHTML", "insertAdjacentHTML", "setHTMLUnsafe", "srcdoc"];

export default [
  js.configs.recommended,
  { rules: { eqeqeq: "error", "prefer-const": "error", "no-eval": "error", "max-len": ["error", 120] } },
  {
    files: ["a2a-runtime/**"],
    languageOptions: { globals: { ...globals.browser, Jedison: "readonly" } },
    rules: {
      "no-restricted-properties": ["error", ...htmlSinks.map((property) => ({ property }))],
      "no-restricted-globals": ["error", "localStorage"],
    },
  },
  { files: ["tests/**"], languageOptions: { globals: { ...globals.node, ...globals.browser } } },
];
