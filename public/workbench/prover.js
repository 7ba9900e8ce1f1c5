// A worker of provers.js: examines each part of an export that it is sent.

import { examinePart, notProven } from "../verifier/examined.js";

/** @param {MessageEvent} message */
async function answer({ data: { part, brought } }) {
  try {
    postMessage(await examinePart(part, brought));
  } catch (error) {
    // Facts that are nested too deeply cannot be sent, and the page would wait for ever.
    postMessage({ examined: notProven(part.control, part.period, error) });
  }
}

// verify.html is one script, which its page runs too.
if (typeof document === "undefined") addEventListener("message", answer);
