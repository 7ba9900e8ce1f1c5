// A worker of provers.js: examines each part of an export that it is sent.

import { examinePart } from "../verifier/examined.js";

// verify.html is one script, which its page runs too.
if (typeof document === "undefined") addEventListener("message", async ({ data }) => postMessage(await examinePart(data.part, data.brought)));
