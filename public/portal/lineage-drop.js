// Finding the run that made a file. The file is hashed here; only its hashes go to the server, and not its name.

import { toHex, webCrypto } from "../verifier/bytes.js";
import { contentHash } from "../verifier/envelope.js";
import { sentence } from "../workbench/text.js";

/** WebCrypto takes a file whole, so it must fit in memory. */
const MAX_BYTES = 1 << 30;
const PROMISE = "The file stays on your computer. Your browser computes its hash, and sends only that.";

const zone = document.getElementById("drop");
const [picker, status] = [zone?.querySelector("input"), zone?.querySelector("[role=status]")];

/** @param {string} words */
const say = (words) => status?.replaceChildren(words);

/** @param {File} file */
async function hashesOf(file) {
  if (file.size > MAX_BYTES) throw new Error("it is larger than 1 GiB");
  const bytes = new Uint8Array(await file.arrayBuffer());
  const whole = `sha256:${toHex(new Uint8Array(await webCrypto().digest("SHA-256", bytes)))}`;
  // A file whose envelope is broken may still have been read or checked as it is.
  return new Set([await contentHash(file.name, bytes).catch(() => whole), whole]);
}

/** @param {FileList | null | undefined} files */
async function find(files) {
  if (!files?.length) return;
  if (files.length > 1) return say("Give one file at a time.");
  say(sentence(`computing the hash of ${files[0].name}`));
  try {
    location.assign(`/lineage?${new URLSearchParams({ hash: [...(await hashesOf(files[0]))].join(",") })}`);
  } catch (error) {
    const why = sentence(`this file could not be hashed: ${error instanceof Error ? error.message : error}`);
    say(`${why} Take its hash from its envelope, or from sha256sum, and search for that below.`);
  }
}

addEventListener("pageshow", () => {
  if (picker) Object.assign(picker, { disabled: false, value: "" });
  say(PROMISE);
});
picker?.addEventListener("change", () => find(picker.files));
addEventListener("dragover", (event) => {
  if (!event.dataTransfer?.types.includes("Files")) return;
  event.preventDefault();
  zone?.classList.add("over");
});
addEventListener("dragleave", () => zone?.classList.remove("over"));
addEventListener("drop", (event) => {
  zone?.classList.remove("over");
  if (!event.dataTransfer?.files.length) return;
  event.preventDefault();
  find(event.dataTransfer.files);
});
