import js from "@eslint/js";
import globals from "globals";

const SHARED = ["atob", "Blob", "btoa", "crypto", "DecompressionStream", "Response", "TextDecoder", "TextEncoder"];
const MARKUP_SINKS = ["innerHTML", "outerHTML", "insertAdjacentHTML"];

/** Lets the files import only from their own folder and from these. */
const importsOnly = (...folders) => {
  const regex = `^(?!(${["\\.", ...folders.map((it) => `\\.\\./${it}`)].join("|")})/[\\w-]+\\.js$)`;
  return ["error", { patterns: [{ regex, message: "Imports point one way: verifier ← workbench ← portal, offline." }] }];
};

export default [
  { ignores: ["target/", "fuzz/target/", ".tools/", "end2end/test-results/"] },
  js.configs.recommended,
  { rules: { eqeqeq: "error", "no-eval": "error", "no-shadow": "error", "no-var": "error", "prefer-const": "error" } },
  {
    // The verifier has no page and no network: only what browsers and Node share.
    files: ["public/verifier/**"],
    languageOptions: { globals: Object.fromEntries(SHARED.map((name) => [name, false])) },
    rules: {
      "no-restricted-imports": importsOnly(),
      "no-restricted-globals": ["error", "globalThis"],
      // Its modules can be joined into one script.
      "no-restricted-syntax": [
        "error",
        "ExportDefaultDeclaration",
        "ExportAllDeclaration",
        "ImportDefaultSpecifier",
        "ImportNamespaceSpecifier",
        "ImportExpression",
      ],
    },
  },
  {
    files: ["public/**"],
    ignores: ["public/verifier/**"],
    languageOptions: { globals: globals.browser },
    rules: {
      "no-restricted-properties": [
        "error",
        ...MARKUP_SINKS.map((property) => ({ property, message: "Users' text stays text: build nodes instead." })),
      ],
    },
  },
  {
    // The workbench also runs from disk, so it learns of the network, the address and storage only through its source.
    files: ["public/workbench/**"],
    rules: {
      "no-restricted-imports": importsOnly("verifier"),
      "no-restricted-globals": ["error", "fetch", "globalThis", "history", "localStorage", "location", "sessionStorage", "window"],
      "no-restricted-syntax": [
        "error",
        ...["Literal[value=PATH]", "TemplateElement[value.raw=PATH]"].map((it) => ({
          selector: it.replace("PATH", "/^\\u002f\\w/"),
          message: "Take addresses from the source's links.",
        })),
      ],
    },
  },
  { ignores: ["public/**"], languageOptions: { globals: { ...globals.node, ...globals.browser } } },
];
