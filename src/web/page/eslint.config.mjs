import { createRequire } from "node:module";
import { URL } from "node:url";

const fromTools = createRequire(new URL("../../../target/linters/", import.meta.url));

export default [
  fromTools("@eslint/js").configs.recommended,
  { files: ["**/*.js"], languageOptions: { sourceType: "module", globals: fromTools("globals").browser } },
];
