// The hash of a file's content: its bytes without its Audit Envelope's. docs/envelope.md specifies them.

import { sha256 } from "./bytes.js";

/**
 * A file's top-level `audit` member: the bytes that are cut out, and those of them that say what it is.
 * @typedef {{ cut: [number, number], value: [number, number] }} Member
 */

/** A larger `audit` member is the file's own. */
const MAX_ENVELOPE_BYTES = 4 << 20;
const NAME = '"audit"';
/** One character for each byte. Only ASCII is looked at. */
const BYTEWISE = new TextDecoder("latin1");

/**
 * Follows only strings and brackets, and stops at the first `audit` member.
 * @param {Uint8Array} bytes
 * @param {number} from
 * @returns {Member | null}
 */
function inJson(bytes, from) {
  let [opening, depth, inString, isEscaped] = [-1, 0, false, false];
  let [start, name, isPastColon, valueStart, valueEnd] = [0, "", false, -1, 0];
  for (let at = from; at < bytes.length; at++) {
    const mark = String.fromCharCode(bytes[at]);
    if (inString) {
      inString = isEscaped || mark !== '"';
      isEscaped = !isEscaped && mark === "\\";
    } else if (mark === " " || mark === "\t" || mark === "\r" || mark === "\n") {
      continue;
    } else if (depth === 0) {
      if (mark !== "{" || opening >= 0) return null;
      [opening, start, depth] = [at + 1, at + 1, 1];
      continue;
    } else if (depth === 1 && (mark === "," || mark === "}")) {
      if (name === NAME && valueStart >= 0) {
        // The last member takes the comma before it.
        const first = mark === "," || start === opening ? start : start - 1;
        return { cut: [first, mark === "," ? at + 1 : valueEnd], value: [valueStart, valueEnd] };
      }
      if (mark === "}") return null;
      [start, name, isPastColon, valueStart] = [at + 1, "", false, -1];
      continue;
    } else if (mark === '"') {
      inString = true;
    } else if (depth === 1 && !isPastColon) {
      if (mark !== ":") return null;
      isPastColon = true;
      continue;
    } else if (mark === "{" || mark === "[") {
      depth++;
    } else if (mark === "}" || mark === "]") {
      depth--;
    }
    if (isPastColon) {
      if (valueStart < 0) valueStart = at;
      valueEnd = at + 1;
    } else if (name.length <= NAME.length) {
      name += mark;
    }
  }
  return null;
}

/**
 * Each line with its line feed, and its offsets.
 * @param {Uint8Array} bytes
 * @param {number} from
 */
function* lines(bytes, from) {
  for (let start = from, end; start < bytes.length; start = end) {
    end = bytes.indexOf(10, start) + 1 || bytes.length;
    yield { start, end, text: BYTEWISE.decode(bytes.subarray(start, end)) };
  }
}

/**
 * The `audit:` line and its indented lines, in the first document or in the front matter.
 * @param {Uint8Array} bytes
 * @param {number} from
 * @param {boolean} isMarkdown
 * @returns {Member | null}
 */
function inYaml(bytes, from, isMarkdown) {
  /** @type {[number, number] | null} */
  let block = null;
  let [inside, hasContent, isBlockOver] = [from, false, false];
  for (const { start, end, text } of lines(bytes, from)) {
    const isFence = /^(---|\.\.\.)[ \t\r\n\f]*$/.test(text);
    const isMarker = /^(---|\.\.\.)([ \t\r\n\f]|$)/.test(text);
    if (isMarkdown && start === from) {
      if (!isFence || text[0] !== "-") return null;
      inside = end;
      continue;
    }
    if (isMarkdown && isFence) {
      // Front matter that holds nothing else came with the envelope, and goes with it.
      const isAll = block !== null && block[0] === inside && block[1] === start;
      return block && { cut: isAll ? [from, end] : block, value: block };
    }
    if (!isMarkdown && (isBlockOver || (isMarker && hasContent))) break;
    if (block === null) {
      if (text.startsWith("audit:")) block = [start, end];
    } else if (!isBlockOver && !/^([ \t\r\n\f]*$|#)/.test(text)) {
      if (/^[ \t]/.test(text)) block[1] = end;
      else isBlockOver = true;
    }
    hasContent ||= text[0] !== "%" && !/^[ \t\r\n\f]*(#|$)/.test(text.slice(isMarker ? 3 : 0));
  }
  return isMarkdown ? null : block && { cut: block, value: block };
}

/**
 * The `output_hash` that sealing gives this file, and the hash that it has as another job's input.
 * @param {string} name The file's name, whose ending says where an envelope would be.
 * @param {Uint8Array} bytes
 * @returns {Promise<string>} `sha256:` and 64 hex digits.
 */
export async function contentHash(name, bytes) {
  const from = bytes[0] === 0xef && bytes[1] === 0xbb && bytes[2] === 0xbf ? 3 : 0;
  const isMarkdown = /\.(md|markdown)$/i.test(name);
  let member = null;
  if (/\.json$/i.test(name)) member = inJson(bytes, from);
  else if (isMarkdown || /\.ya?ml$/i.test(name)) member = inYaml(bytes, from, isMarkdown);
  let [start, end] = [0, 0];
  if (member && member.cut[1] - member.cut[0] <= MAX_ENVELOPE_BYTES) {
    const text = BYTEWISE.decode(bytes.subarray(...member.value));
    if (text.includes("job_id") && text.includes("output_hash")) [start, end] = member.cut;
  }
  const whole = /** @type {import("./bytes.js").Bytes} */ (bytes);
  return `sha256:${await sha256(whole.subarray(0, start), whole.subarray(end))}`;
}
