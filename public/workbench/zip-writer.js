// Writing a ZIP of text files, each under 4 GiB.

import { crcOf } from "../verifier/zip.js";

/** Version 2.0, names in UTF-8, deflated, dated 1980-01-01. */
const PACKING = [20, 0x800, 8, 0, 33];

/** Little-endian. @type {(...numbers: number[]) => number[]} */
const u16 = (...numbers) => numbers.flatMap((n) => [n & 0xff, (n >>> 8) & 0xff]);
/** @type {(...numbers: number[]) => number[]} */
const u32 = (...numbers) => numbers.flatMap((n) => u16(n, n >>> 16));

/** @param {Iterable<string>} pieces */
async function deflated(pieces) {
  const stream = new CompressionStream("deflate-raw");
  const [writer, packed] = [stream.writable.getWriter(), new Response(stream.readable).blob()];
  let [crc, size] = [0, 0];
  for (const piece of pieces) {
    // Reading a blob gives the page its turn.
    const bytes = new Uint8Array(await new Blob([piece]).arrayBuffer());
    [crc, size] = [crcOf(bytes, crc), size + bytes.length];
    await writer.write(bytes);
  }
  await writer.close();
  return { crc, size, packed: await packed };
}

/**
 * @param {[string, Iterable<string>][]} files Each name with its text, in pieces.
 * @param {string} type
 */
export async function writeZip(files, type) {
  const [parts, list] = [/** @type {BlobPart[]} */ ([]), /** @type {number[]} */ ([])];
  let start = 0;
  for (const [path, pieces] of files) {
    const [name, { crc, size, packed }] = [new TextEncoder().encode(path), await deflated(pieces)];
    const about = [...u16(...PACKING), ...u32(crc, packed.size, size), ...u16(name.length, 0)];
    const header = Uint8Array.from([...u32(0x04034b50), ...about, ...name]);
    list.push(...u32(0x02014b50), ...u16(20), ...about, ...u16(0, 0, 0), ...u32(0, start), ...name);
    parts.push(header, packed);
    start += header.length + packed.size;
  }
  const end = [...u32(0x06054b50), ...u16(0, 0, files.length, files.length), ...u32(list.length, start), ...u16(0)];
  return new Blob([...parts, Uint8Array.from([...list, ...end])], { type });
}
