// Reading a ZIP that nobody vouches for. It refuses what two programs could read in two ways.

import { asciiLower } from "./bytes.js";
import { groupBy } from "./groups.js";
import { Doubt } from "./verdict.js";

/** A browser's longest string is just over this. */
const MAX_TEXT_BYTES = 500 * 2 ** 20;
/** Proofs and records are full of digests, so they unpack to far less than this many times their ZIP. */
const MAX_ZIP_RATIO = 200;
const FREE_ZIP_BYTES = 64 * 2 ** 20;
const READ_AHEAD = 4 * 2 ** 20;
/** A larger file is unpacked as a stream, so that packed bytes which unpack to too much are soon given up. */
const SMALL_FILE = 2 ** 14;
const NAMES = new TextDecoder("utf-8", { ignoreBOM: true });
/** What file managers leave in a folder. */
const LITTER = /(^|\/)(\._[^/]*|\.ds_store|thumbs\.db|desktop\.ini)$/i;
/** Needs no tidying: no part of it is empty or starts with a dot. */
const PLAIN_PATH = /^\w[\w.-]*(\/\w[\w.-]*)*$/;
const [STORED, DEFLATED] = [0, 8];
/** Stands where the true number is in a ZIP64 field. */
const SEE_ZIP64 = 0xffffffff;

const CRC_TABLE = Int32Array.from({ length: 256 }, (_, byte) => {
  for (let bit = 0; bit < 8; bit++) byte = byte & 1 ? 0xedb88320 ^ (byte >>> 1) : byte >>> 1;
  return byte;
});

/**
 * @param {import("./bytes.js").Bytes} bytes
 * @param {number} before That of the bytes before these.
 */
export function crcOf(bytes, before = 0) {
  let crc = ~before;
  for (let at = 0; at < bytes.length; at++) crc = CRC_TABLE[(crc ^ bytes[at]) & 0xff] ^ (crc >>> 8);
  return ~crc >>> 0;
}

/** @typedef {{name: string, flags: number, method: number, crc: number, packed: number, size: number, start: number}} ZipEntry */

/** @param {string} why */
const refusal = (why) => new Doubt("unchecked", `${why}; download the bundle again`);

/** Each read of a blob is slow, however short, and an export has tens of thousands of small files. So it reads ahead. */
class ZipReader {
  #ahead = { start: 0, end: 0, bytes: Promise.resolve(new Uint8Array()) };

  /** @param {Blob} blob */
  constructor(blob) {
    this.blob = blob;
  }

  /**
   * Fewer at the file's end.
   * @param {number} start
   * @param {number} length
   * @param {number} limit It reads no further ahead than this.
   */
  async bytes(start, length, limit = Infinity) {
    if (start < this.#ahead.start || start + length > this.#ahead.end) {
      const end = Math.max(start + length, Math.min(start + READ_AHEAD, limit));
      this.#ahead = { start, end, bytes: this.blob.slice(start, end).arrayBuffer().then((it) => new Uint8Array(it)) };
    }
    const from = start - this.#ahead.start;
    return (await this.#ahead.bytes).subarray(from, from + length);
  }

  /**
   * Little-endian numbers from a stretch of the file. Reading past its end throws.
   * @param {number} start
   * @param {number} length
   */
  async fields(start, length) {
    const bytes = await this.bytes(start, length);
    const view = new DataView(bytes.buffer, bytes.byteOffset, bytes.length);
    return {
      length: bytes.length,
      u16: (/** @type {number} */ at) => view.getUint16(at, true),
      u32: (/** @type {number} */ at) => view.getUint32(at, true),
      u64: (/** @type {number} */ at) => Number(view.getBigUint64(at, true)),
      text(/** @type {number} */ at, /** @type {number} */ n) {
        if (at + n > bytes.length) throw new RangeError("past the end");
        return NAMES.decode(bytes.subarray(at, at + n));
      },
    };
  }
}

/** @param {ZipReader} zip */
async function findDirectory(zip) {
  const tail = await zip.fields(Math.max(0, zip.blob.size - 66_000), 66_000);
  let at = tail.length - 22;
  while (at >= 0 && (tail.u32(at) !== 0x06054b50 || at + 22 + tail.u16(at + 20) > tail.length)) at--;
  if (at < 0) throw refusal("it is not a ZIP file, or it was cut short");
  if (at < 20 || tail.u32(at - 20) !== 0x07064b50) {
    return { count: tail.u16(at + 10), length: tail.u32(at + 12), start: tail.u32(at + 16) };
  }
  const large = await zip.fields(tail.u64(at - 12), 56);
  return { count: large.u64(32), length: large.u64(40), start: large.u64(48) };
}

/**
 * Each entry, with `start` at its packed bytes. They must follow one another, so that none is hidden or used twice.
 * @param {ZipReader} zip
 */
async function readDirectory(zip) {
  const { count, length, start: listStart } = await findDirectory(zip);
  const [list, damaged] = [await zip.fields(listStart, length), refusal("its list of files is damaged")];
  /** @type {ZipEntry[]} */
  const entries = [];
  let at = 0;
  while (at < list.length) {
    if (list.u32(at) !== 0x02014b50) throw damaged;
    const extras = at + 46 + list.u16(at + 28);
    const numbers = [24, 20, 42].map((offset) => list.u32(at + offset));
    for (let field = extras; field + 4 <= extras + list.u16(at + 30); field += 4 + list.u16(field + 2)) {
      let next = field - 4;
      if (list.u16(field) === 1) numbers.forEach((n, place) => n === SEE_ZIP64 && (numbers[place] = list.u64((next += 8))));
    }
    const [name, [size, packed, start]] = [list.text(at + 46, list.u16(at + 28)), numbers];
    entries.push({ name, flags: list.u16(at + 8), method: list.u16(at + 10), crc: list.u32(at + 16), packed, size, start });
    at = extras + list.u16(at + 30) + list.u16(at + 32);
  }
  if (entries.length !== count) throw damaged;
  let end = 0;
  for (const entry of entries.toSorted((a, b) => a.start - b.start)) {
    if (entry.start < end) throw refusal("its files overlap");
    const local = await zip.fields(entry.start, 30 + 3 * entry.name.length);
    const isSame = local.u32(0) === 0x04034b50 && local.u16(8) === entry.method && local.text(30, local.u16(26)) === entry.name;
    // A data descriptor, of 24 bytes at most, may lie between two files.
    if (!isSame || entry.start > end + 24) throw damaged;
    entry.start += 30 + local.u16(26) + local.u16(28);
    end = entry.start + entry.packed;
  }
  if (listStart < end || listStart > end + 24) throw damaged;
  return entries;
}

/** A bundle's files, by their paths from the folder of `bundle.json`. */
export class BundleFiles {
  #zip;
  #end = 0;

  /**
   * @param {Blob} blob
   * @param {Map<string, ZipEntry>} files
   */
  constructor(blob, files) {
    this.blob = blob;
    this.files = files;
    this.#zip = new ZipReader(blob);
    for (const { start, packed } of files.values()) this.#end = Math.max(this.#end, start + packed);
    this.unread = new Set([...files.keys()].sort());
    this.budget = FREE_ZIP_BYTES + MAX_ZIP_RATIO * blob.size;
  }

  /** @param {Blob} blob */
  static async open(blob) {
    const entries = await readDirectory(new ZipReader(blob)).catch((error) => {
      throw error instanceof RangeError ? refusal("its list of files is damaged") : error;
    });
    /** @type {[string, ZipEntry][]} */
    const all = [];
    const seen = new Set();
    for (const entry of entries) {
      const parts = PLAIN_PATH.test(entry.name) ? [entry.name] : entry.name.split(/[\\/]/).filter((part) => part !== "" && part !== ".");
      if (parts.includes("..")) throw refusal(`the name “${entry.name}” leads out of its folder`);
      const path = parts.join("/");
      if (/[\\/]$/.test(entry.name) || path === "" || LITTER.test(path)) continue;
      const folded = asciiLower(path);
      if (seen.has(folded)) throw refusal(`it holds two files of one name, “${path}”`);
      if (entry.flags & 1 || ![STORED, DEFLATED].includes(entry.method)) {
        throw new Doubt("unchecked", `“${path}” is encrypted or packed in an unusual way; unpack the bundle and zip it plainly`);
      }
      seen.add(folded);
      all.push([path, entry]);
    }
    const [folder, another] = all.filter(([path]) => `/${path}`.endsWith("/bundle.json")).map(([path]) => path.slice(0, -"bundle.json".length));
    if (folder === undefined) {
      throw new Doubt("unchecked", "it holds no bundle.json, so it is no bundle; give the ZIP that the portal made");
    }
    if (another !== undefined) throw new Doubt("unchecked", "it holds several bundles; zip and check each on its own");
    const within = (/** @type {string} */ path) => (path.startsWith(folder) ? path.slice(folder.length) : `/${path}`);
    return new BundleFiles(blob, new Map(all.map(([path, entry]) => [within(path), entry])));
  }

  /**
   * The files beneath each of the folders in `parent`, as plain data for a worker.
   * @param {string} parent With its slash.
   */
  foldersIn(parent) {
    const folderOf = (/** @type {[string, ZipEntry]} */ [path]) =>
      path.startsWith(parent) && path.includes("/", parent.length) ? path.slice(parent.length, path.indexOf("/", parent.length)) : null;
    return groupBy([...this.files], folderOf);
  }

  /**
   * A file's size. It then no longer counts as unread.
   * @param {string} path
   */
  size(path) {
    this.unread.delete(path);
    return this.files.get(path)?.size;
  }

  /** @param {string} path */
  async read(path) {
    const size = this.size(path);
    if (size === undefined) return undefined;
    if (size > Math.min(this.budget, MAX_TEXT_BYTES)) throw refusal(`“${path}” would unpack to far more than a bundle holds`);
    this.budget -= size;
    return this.unpack(path);
  }

  /**
   * The caller has checked its size.
   * @param {string} path
   */
  async unpack(path) {
    const entry = this.files.get(path);
    const bytes = entry && (await this.#bytesOf(entry).catch(() => undefined));
    if (!bytes || bytes.length !== entry.size || crcOf(bytes) !== entry.crc) throw refusal(`“${path}” cannot be unpacked, as the ZIP is damaged`);
    return bytes;
  }

  /** @param {ZipEntry} entry */
  async #bytesOf({ start, packed, method, size }) {
    if (method === STORED) return packed === size ? this.#zip.bytes(start, size, this.#end) : undefined;
    const inflater = new DecompressionStream("deflate-raw");
    // The reader hears of any failure too.
    if (packed > SMALL_FILE) this.blob.slice(start, start + packed).stream().pipeTo(inflater.writable).catch(() => {});
    else {
      const writer = inflater.writable.getWriter();
      Promise.allSettled([writer.write(await this.#zip.bytes(start, packed, this.#end)), writer.close()]);
    }
    const [reader, bytes] = [inflater.readable.getReader(), new Uint8Array(size)];
    let filled = 0;
    for (let chunk = await reader.read(); !chunk.done; chunk = await reader.read()) {
      if (filled + chunk.value.length > size) return reader.cancel();
      bytes.set(chunk.value, filled);
      filled += chunk.value.length;
    }
    return bytes.subarray(0, filled);
  }
}
