// Writing an XLSX workbook. It has no formulas, so users' text stays text whatever it starts with.

import { DAY_SECONDS } from "../verifier/time.js";
import { number, plainText } from "./text.js";
import { writeZip } from "./zip-writer.js";

/** Excel's limits. */
export const MAX_SHEET_ROWS = 1_048_576;
const [MAX_LINKS, MAX_ROW_POINTS] = [65_530, 409];
/** Excel holds 32,767 UTF-16 units in a cell; the rest is room to say that it was cut. */
const MAX_CELL_UNITS = 32_000;
/** 1970-01-01 as spreadsheets count days. */
const EPOCH_DAY = 25_569;
const LINE_POINTS = 13;
const PIECE_UNITS = 200_000;

const OFFICE = "http://schemas.openxmlformats.org/officeDocument/2006/relationships";
const PACKAGE = "http://schemas.openxmlformats.org/package/2006/";
const SPREADSHEET = "application/vnd.openxmlformats-officedocument.spreadsheetml";
const MAIN = 'xmlns="http://schemas.openxmlformats.org/spreadsheetml/2006/main"';
const PROLOG = '<?xml version="1.0" encoding="UTF-8" standalone="yes"?>\n';

/** @type {Record<string, {ink?: string, fill?: string, font?: string, size?: number, format?: string, isBare?: boolean}>} */
const STYLES = {
  normal: { isBare: true },
  text: {},
  count: { format: "#,##0" },
  day: { format: "yyyy\\-mm\\-dd" },
  time: { format: "yyyy\\-mm\\-dd\\ hh:mm" },
  title: { font: "<b/>", size: 14, isBare: true },
  note: { ink: "566171", isBare: true },
  heading: { font: "<b/>", ink: "FFFFFF", fill: "1D4F91" },
  header: { font: "<b/>", fill: "E9F0FA" },
  total: { font: "<b/>", fill: "E9F0FA", format: "#,##0" },
  label: { ink: "566171" },
  link: { font: "<u/>", ink: "1D4F91" },
  good: { ink: "17653A" },
  warn: { ink: "7C4D00", fill: "FDF2D9" },
  bad: { font: "<b/>", ink: "A81F1F", fill: "FCEBEA" },
  input: { fill: "FFF9E0" },
};
const STYLE_IDS = new Map(Object.keys(STYLES).map((name, at) => [name, at]));

/**
 * A `day` or `time` is a number of seconds since 1970 on the reader's clocks. A link's row counts from 1.
 * @typedef {{value: string | number | null, style?: string, span?: number, link?: {sheet: Sheet, row: number}}} Styled
 */
/** @typedef {Styled | string | number | null} Cell */

/**
 * @typedef {object} Sheet
 * @property {string} name As wished for. It is changed as far as Excel demands.
 * @property {number[]} widths In characters.
 * @property {(Cell[] | (() => Cell[]))[]} rows A function spares the memory of a long table.
 * @property {number} frozen How many rows stay in view.
 * @property {{header: number, last: number}} [filter] Rows, counted from 1. The header is printed on each page.
 * @property {number} [pages] It is printed upright, on at most so many.
 */

/** @type {(cell: Cell) => Styled} */
export const styled = (cell) => (typeof cell === "object" && cell !== null ? cell : { value: cell });

/** @type {(text: string) => string} */
const escaped = (text) => text.replace(/[&<>"]/g, (char) => ({ "&": "&amp;", "<": "&lt;", ">": "&gt;" })[char] ?? "&quot;");

/** @param {string} given */
function cellText(given) {
  let text = plainText(given.replaceAll("\r\n", "\n")).replace(/[\ufffe\uffff]/g, "\ufffd");
  if (text.length > MAX_CELL_UNITS) {
    text = `${text.slice(0, MAX_CELL_UNITS).replace(/[\ud800-\udbff]$/, "")} [cut: it has ${number([...given].length)} characters]`;
  }
  // Excel would read `_x0041_` as an A.
  return escaped(text).replace(/_(?=x[\da-f]{4}_)/gi, "_x005F_");
}

/**
 * At most 31 characters, none that Excel forbids, and no two alike in any case.
 * @param {Sheet[]} sheets
 */
function sheetNames(sheets) {
  const taken = new Set(["history"]);
  const named = sheets.map((sheet) => {
    const whole = sheet.name.replace(/[^ -~]|[[\]:*?/\\']|_(?=x[\da-f]{4}_)/gi, "-") || "Sheet";
    let name = whole.slice(0, 31);
    for (let n = 2; taken.has(name.toLowerCase()); n++) name = `${whole.slice(0, 28 - String(n).length)} (${n})`;
    taken.add(name.toLowerCase());
    return /** @type {const} */ ([sheet, escaped(name)]);
  });
  return new Map(named);
}

/** No sheet here has more than 26 columns. @type {(column: number) => string} */
const letter = (column) => String.fromCharCode(65 + column);

/**
 * Spreadsheets fit no row to merged cells, and not all fit one to wrapped text.
 * @param {string} text
 * @param {number} width
 */
function wrappedLines(text, width) {
  let lines = 0;
  for (const line of text.slice(0, MAX_CELL_UNITS).split("\n")) {
    let used = 0;
    lines++;
    for (const word of line.split(" ")) {
      // Capitals and most of Asia's letters are wider than the digit that a width counts in.
      const length = word.length + (word.match(/[A-Z]/g)?.length ?? 0) / 4 + (word.match(/[\u2e80-\ud7ff]/g)?.length ?? 0);
      if (used > 0 && used + length > width) [lines, used] = [lines + 1, 0];
      const broken = Math.max(0, Math.ceil(length / width) - 1);
      [lines, used] = [lines + broken, used + length - broken * width + 0.6];
    }
  }
  return lines;
}

/**
 * @param {Sheet} sheet
 * @param {Cell[]} cells
 * @param {number} row
 * @param {{merges: string[], links: string[], names: Map<Sheet, string>}} found
 */
function rowXml({ widths, filter }, cells, row, { merges, links, names }) {
  let [xml, column, points] = ["", 0, LINE_POINTS];
  for (const cell of cells) {
    const { value, span = 1, link, style = link ? "link" : typeof value === "number" ? "count" : "text" } = styled(cell);
    const [place, id] = [letter(column) + row, STYLE_IDS.get(style)];
    if (typeof value === "number") {
      xml += `<c r="${place}" s="${id}"><v>${style === "day" || style === "time" ? value / DAY_SECONDS + EPOCH_DAY : value}</v></c>`;
    } else if (value) {
      xml += `<c r="${place}" s="${id}" t="inlineStr"><is><t xml:space="preserve">${cellText(value)}</t></is></c>`;
      const { size = 10, font } = STYLES[style];
      const room = widths.slice(column, column + span).reduce((sum, it) => sum + it, row === filter?.header ? -2 : 0);
      const width = (room * (font === "<b/>" ? 9.5 : 10)) / size;
      points = Math.max(points, ((value.length < width / 2 && !value.includes("\n") ? 1 : wrappedLines(value, width)) * LINE_POINTS * size) / 10);
    } else xml += `<c r="${place}" s="${id}"/>`;
    for (let more = 1; more < span; more++) xml += `<c r="${letter(column + more)}${row}" s="${id}"/>`;
    if (span > 1) merges.push(`<mergeCell ref="${place}:${letter(column + span - 1)}${row}"/>`);
    if (link && links.length < MAX_LINKS) links.push(`<hyperlink ref="${place}" location="'${names.get(link.sheet)}'!A${link.row}"/>`);
    column += span;
  }
  return `<row r="${row}" ht="${Math.min(Math.ceil(points) + 3, MAX_ROW_POINTS)}" customHeight="1">${xml}</row>`;
}

/** @type {(tag: string, children: string[]) => string} */
const listed = (tag, children) => (children.length > 0 ? `<${tag}>${children.join("")}</${tag}>` : "");

/** @type {(sheet: Sheet, filter: NonNullable<Sheet["filter"]>) => string} */
const filterRange = ({ widths }, { header, last }) => `$A$${header}:$${letter(widths.length - 1)}$${Math.min(last, MAX_SHEET_ROWS)}`;

/**
 * @param {Sheet} sheet
 * @param {Map<Sheet, string>} names
 */
function* sheetXml(sheet, names) {
  const [{ widths, frozen, filter, pages }, found] = [sheet, { merges: [], links: [], names }];
  const cut = { value: `NOT WHOLE: ${number(sheet.rows.length - MAX_SHEET_ROWS + 1)} more rows do not fit in this sheet.`, style: "bad", span: widths.length };
  const rows = sheet.rows.length > MAX_SHEET_ROWS ? [[cut], ...sheet.rows.slice(1, MAX_SHEET_ROWS - 1), [cut]] : sheet.rows;
  const pane = frozen > 0 ? `<pane ySplit="${frozen}" topLeftCell="A${frozen + 1}" activePane="bottomLeft" state="frozen"/>` : "";
  let xml = `${PROLOG}<worksheet ${MAIN}><sheetPr><pageSetUpPr fitToPage="1"/></sheetPr>`;
  xml += `<sheetViews><sheetView showGridLines="0" workbookViewId="0">${pane}</sheetView></sheetViews>`;
  xml += `${listed("cols", widths.map((width, at) => `<col min="${at + 1}" max="${at + 1}" width="${width + 2}" customWidth="1"/>`))}<sheetData>`;
  for (const [at, row] of rows.entries()) {
    xml += rowXml(sheet, typeof row === "function" ? row() : row, at + 1, found);
    if (xml.length < PIECE_UNITS) continue;
    yield xml;
    xml = "";
  }
  xml += `</sheetData>${filter ? `<autoFilter ref="${filterRange(sheet, filter).replaceAll("$", "")}"/>` : ""}`;
  xml += listed("mergeCells", found.merges) + listed("hyperlinks", found.links);
  xml += '<pageMargins left="0.5" right="0.5" top="0.5" bottom="0.7" header="0.3" footer="0.3"/>';
  xml += `<pageSetup orientation="${pages ? "portrait" : "landscape"}" fitToWidth="1" fitToHeight="${pages ?? 0}"/>`;
  yield `${xml}<headerFooter><oddFooter>&amp;L&amp;A&amp;RPage &amp;P of &amp;N</oddFooter></headerFooter></worksheet>`;
}

/** Each style has a font, a fill and a number format of its own. The first two fills are Excel's. */
function stylesXml() {
  const all = Object.values(STYLES);
  const formats = all.flatMap(({ format }, at) => (format ? [`<numFmt numFmtId="${164 + at}" formatCode="${format}"/>`] : []));
  const fonts = all.map(({ font = "", size = 10, ink = "18212E" }) => `<font>${font}<sz val="${size}"/><color rgb="FF${ink}"/><name val="Arial"/></font>`);
  const fills = all.map(({ fill = "FFFFFF" }) => `<fill><patternFill patternType="solid"><fgColor rgb="FF${fill}"/></patternFill></fill>`);
  const cells = all.map(({ format, fill, isBare }, at) => {
    // The prefix keeps text text, even after someone edits the cell.
    const kind = format ? `numFmtId="${164 + at}" applyNumberFormat="1"` : `numFmtId="0"${at > 0 ? ' quotePrefix="1"' : ""}`;
    const look = `fontId="${at}" fillId="${fill ? at + 2 : 0}" borderId="${isBare ? 0 : 1}" xfId="0" applyFont="1" applyFill="1" applyBorder="1"`;
    return `<xf ${kind} ${look} applyAlignment="1"><alignment horizontal="left" vertical="top" wrapText="1" indent="${at > 0 ? 1 : 0}"/></xf>`;
  });
  const parts = [
    listed("numFmts", formats),
    listed("fonts", fonts),
    listed("fills", [...["none", "gray125"].map((it) => `<fill><patternFill patternType="${it}"/></fill>`), ...fills]),
    '<borders><border/><border><left/><right/><top/><bottom style="thin"><color rgb="FFC9CFD8"/></bottom></border></borders>',
    '<cellStyleXfs><xf numFmtId="0" fontId="0" fillId="0" borderId="0"/></cellStyleXfs>',
    listed("cellXfs", cells),
    '<cellStyles><cellStyle name="Normal" xfId="0" builtinId="0"/></cellStyles>',
  ];
  return `${PROLOG}<styleSheet ${MAIN}>${parts.join("")}</styleSheet>`;
}

/** @param {Map<Sheet, string>} names */
function bookXml(names) {
  const sheets = [...names.values()].map((name, at) => `<sheet name="${name}" sheetId="${at + 1}" r:id="rId${at + 1}"/>`);
  const defined = [...names].flatMap(([sheet, name], at) => {
    const { filter, frozen } = sheet;
    const repeated = filter?.header ?? Math.min(frozen, 1);
    return [
      filter ? `<definedName name="_xlnm._FilterDatabase" localSheetId="${at}" hidden="1">'${name}'!${filterRange(sheet, filter)}</definedName>` : [],
      repeated > 0 ? `<definedName name="_xlnm.Print_Titles" localSheetId="${at}">'${name}'!$${repeated}:$${repeated}</definedName>` : [],
    ].flat();
  });
  return `${PROLOG}<workbook ${MAIN} xmlns:r="${OFFICE}"><bookViews><workbookView/></bookViews>${listed("sheets", sheets)}${listed("definedNames", defined)}</workbook>`;
}

/** @param {string[][]} parts Each with its kind and its path. */
function relationsXml(parts) {
  const all = parts.map(([kind, path], at) => `<Relationship Id="rId${at + 1}" Type="${OFFICE}/${kind}" Target="${path}"/>`);
  return `${PROLOG}<Relationships xmlns="${PACKAGE}relationships">${all.join("")}</Relationships>`;
}

/** @param {Sheet[]} sheets */
export function writeXlsx(sheets) {
  const names = sheetNames(sheets);
  const parts = [...sheets.map((_, at) => ["worksheet", `worksheets/sheet${at + 1}.xml`]), ["styles", "styles.xml"]];
  const types = [["sheet.main", "workbook.xml"], ...parts].map(([kind, path]) => `<Override PartName="/xl/${path}" ContentType="${SPREADSHEET}.${kind}+xml"/>`);
  const defaults = '<Default Extension="rels" ContentType="application/vnd.openxmlformats-package.relationships+xml"/><Default Extension="xml" ContentType="application/xml"/>';
  /** @type {[string, Iterable<string>][]} */
  const files = [
    ["[Content_Types].xml", [`${PROLOG}<Types xmlns="${PACKAGE}content-types">${defaults}${types.join("")}</Types>`]],
    ["_rels/.rels", [relationsXml([["officeDocument", "xl/workbook.xml"]])]],
    ["xl/workbook.xml", [bookXml(names)]],
    ["xl/_rels/workbook.xml.rels", [relationsXml(parts)]],
    ["xl/styles.xml", [stylesXml()]],
  ];
  for (const [at, sheet] of sheets.entries()) files.push([`xl/${parts[at][1]}`, sheetXml(sheet, names)]);
  return writeZip(files, `${SPREADSHEET}.sheet`);
}
