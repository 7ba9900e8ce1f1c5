// The commands that repeat a record's input hash. It mirrors app/src/evidence/reperform.rs word for word.
//
// Whoever sent the run chose the names in them, and the auditor pastes them into her own shell: all are quoted.

/** @typedef {import("../verifier/run.js").EvidenceRecord["input_state"]} InputState */

/** The recipe that `hash-input` follows. */
export const RECIPE = "tickmark-rows-1";
export const TIME_TRAVEL =
  "Time Travel lasts 90 days at most, and one day unless the company set more. " +
  "After that, ask for the file that was hashed, or a clone made at the time.";
/** What the Snowflake commands download. */
const EXPORT = "input.csv.gz";

/** @type {(name: string) => string} */
const inDoubleQuotes = (name) => `"${name.replaceAll('"', '""')}"`;

/**
 * As `--key` and `--columns` take them.
 * @type {(names: string[]) => string}
 */
const listedColumns = (names) => names.map((name) => (/[,"\n]/.test(name) ? inDoubleQuotes(name) : name)).join(",");

/** @type {(text: string) => string} */
const forShell = (text) => (/^[\w,./-]+$/.test(text) ? text : `'${text.replaceAll("'", "'\\''")}'`);

/**
 * Snowflake keeps a name that was written without quotes in upper case.
 * @type {(name: string) => string}
 */
const forSql = (name) => inDoubleQuotes(/^[\w$]+$/.test(name) ? name.toUpperCase() : name);

/**
 * The parts of a dataset's name, for SQL. One that the engine wrote in double quotes keeps its case and its dots.
 * @type {(dataset: string) => string[]}
 */
const sqlParts = (dataset) => [...`${dataset}.`.matchAll(/("(?:[^"]|"")+")\.|([^.]*)\./g)].map(([, quoted, bare]) => quoted ?? forSql(bare));

/**
 * The name under which a download is saved.
 * @type {(name: string) => string}
 */
const savedName = (name) => name.replace(/^[^]*[/\\]/, "").replace(/^\.+/, "").replace(/[\p{Cc}\u202a-\u202e\u2066-\u2069"*:<>?|]/gu, "_");

/**
 * @param {NonNullable<InputState["input_recipe"]>} recipe
 * @param {string} attached The name of the file that was hashed, if the run holds it.
 */
export function hashCommand({ key, columns }, attached = "") {
  const file = forShell(attached === "" ? EXPORT : savedName(attached).replace(/^-/, "./-"));
  return `tickmark hash-input ${file} --key=${forShell(listedColumns(key))} --columns=${forShell(listedColumns(columns))}`;
}

/** @param {InputState} input */
export function snowflakeCommands({ dataset_fqn: dataset, snapshot_at: time, input_recipe: recipe }) {
  if (dataset === null || time === null) return null;
  // What comes before the database is the engine's name for its connection.
  const parts = sqlParts(dataset);
  const table = parts.slice(parts.length > 1 && parts[0] === '"SNOWFLAKE"' ? 1 : 0).slice(-3).join(".");
  return [
    `COPY INTO @~/tickmark/${EXPORT} FROM (`,
    `  SELECT ${recipe ? recipe.columns.map(forSql).join(", ") : "*"}`,
    `  FROM ${table} AT(TIMESTAMP => '${time}'::TIMESTAMP_TZ))`,
    `FILE_FORMAT = (TYPE = CSV FIELD_OPTIONALLY_ENCLOSED_BY = '"' NULL_IF = ())`,
    "HEADER = TRUE SINGLE = TRUE OVERWRITE = TRUE MAX_FILE_SIZE = 5000000000;",
    `GET @~/tickmark/${EXPORT} file://.;`,
  ].join("\n");
}
