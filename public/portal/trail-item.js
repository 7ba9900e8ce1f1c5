// What an auditor calls the thing at an address. It mirrors app/src/trail/item.rs.

/**
 * How a path starts, and its name. Each `*` of the name is that part of the path. The first that fits counts.
 * @type {[string[], string][]}
 */
const NAMES = [
  [["controls/*/runs/*/attachments/*"], "Attachment of a run of *, log entry *, position *"],
  [["controls/*/runs/*"], "Run of *, log entry *"],
  [["controls/*/follow-ups/*"], "Follow-up of *, log entry *"],
  [["controls/*"], "Control *"],
  [["records/*", "evidence/*", "existing/*"], "Check result *"],
  [["samples/*"], "Sample *"],
  [["", "controls"], "Controls"],
  [["search", "evidence"], "Check results"],
  [["existing"], "Existing archive"],
  [["lineage"], "Jobs and their outputs"],
  [["sampling"], "Sample calculator"],
  [["packs.csv", "sign-offs"], "Packs"],
  [["report", "report.csv", "report.xlsx", "access"], "The committee's report"],
  [["trail"], "My trail"],
  [["health"], "The archive's health"],
  [["freeze", "trust", "catalog", "stamp.tsr", "stamp.txt"], "Keys and checkpoints"],
  [["sign-in", "callback", "switch", "sign-out"], "My session"],
];
/** Parameters that page through a thing or prove it, and do not say which it is. */
const UNSAID = ["back", "catalog_sizes", "checkpoint", "cursor", "freeze", "limit", "since"];

/** @type {(name: string, pattern: string, path: string) => string | null} */
function filled(name, pattern, path) {
  const [wanted, parts] = [pattern.split("/"), path.split("/")];
  if (parts.length < wanted.length || wanted.some((it, at) => it !== "*" && it !== parts[at])) return null;
  const named = parts.filter((_, at) => wanted[at] === "*");
  return name.replaceAll("*", () => named.shift() ?? "");
}

/**
 * `null` for an address that names nothing here.
 * @param {string} address
 */
export function nameOf(address) {
  const [, path, query] = /^\/(?:api\/v1\/)?([^?]*)(.*)$/s.exec(address) ?? [];
  if (path === undefined) return null;
  const name = NAMES.flatMap(([patterns, words]) => patterns.map((it) => filled(words, it, path))).find((it) => it !== null);
  const said = [...new URLSearchParams(query)].filter(([key, value]) => value !== "" && !UNSAID.includes(key));
  return name ? [name, ...said.map(([key, value]) => `${key.replaceAll("_", " ")} ${value}`)].join(", ") : null;
}
