// Prints the content hash of each file, as the browser computes it.

import { readFileSync } from "node:fs";
import { basename } from "node:path";

import { contentHash } from "../../public/verifier/envelope.js";

const hashes = process.argv.slice(2).map((path) => contentHash(basename(path), readFileSync(path)));
console.log(JSON.stringify(await Promise.all(hashes)));
