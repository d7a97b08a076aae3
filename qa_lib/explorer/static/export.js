// The current list as a file for spreadsheets.

/** The header, and a row of cells for each question. */
function sheet(tables, { now, other }, rows) {
  const columns = [
    ["id", (i) => tables.ids[i]],
    ["title", (i) => tables.titles[i]],
    ["question", (i) => tables.questions[i]],
    ["gold", (i) => goldTexts(tables.golds[i]).join(" | ")],
  ];
  for (const [prefix, reading] of other
    ? [
        ["", now],
        ["other_", other],
      ]
    : [["", now]]) {
    const { name, spans, margins, sources } = reading.system;
    const threshold = Number.isFinite(reading.threshold) ? reading.threshold : String(reading.threshold);
    columns.push(
      [`${prefix}model`, () => name],
      [`${prefix}answer`, (i) => reading.answer(i)],
      ...(sources ? [[`${prefix}source`, (i) => sources[i]]] : []),
      [`${prefix}outcome`, (i) => (reading.error(i) ? `type${reading.error(i)}` : "correct")],
      [`${prefix}f1`, (i) => Number(reading.f1(i).toFixed(4))],
      [`${prefix}best_span`, (i) => spans[i][0]?.[0] ?? ""],
      [`${prefix}margin`, (i) => margins?.[i]],
      [`${prefix}threshold`, () => margins && threshold],
    );
  }
  return [columns.map(([name]) => name), ...rows.map((i) => columns.map(([, cell]) => cell(i)))];
}

/** A spreadsheet runs a cell that starts like a formula, even in quotes. An apostrophe keeps it text. */
function csvCell(value) {
  if (typeof value !== "string") return value ?? "";
  const formula = /^(\s*[=+\-@＝＋－＠]|[\t\r\n])/.test(value);
  return `"${formula ? "'" : ""}${value.replaceAll('"', '""')}"`;
}

// Excel needs the byte-order mark to read UTF-8.
const csv = (rows) => `\ufeff${rows.map((cells) => `${cells.map(csvCell).join(",")}\r\n`).join("")}`;

const LONGEST_CELL = 32_767; // Excel takes a workbook with a longer one for damaged

/** Text is typed and formatted as text, so that no spreadsheet makes a date, a number or a formula of it. */
function workbookCell(value) {
  if (typeof value !== "string") return value == null ? "<c/>" : `<c><v>${value}</v></c>`;
  const hex = (letter) => letter.charCodeAt(0).toString(16).toUpperCase().padStart(4, "0");
  const text = (value.length > LONGEST_CELL ? `${value.slice(0, LONGEST_CELL - 1)}…` : value)
    .replace(/[\0-\x08\v\f\x0e-\x1f\ufffe\uffff]|_(?=x[\dA-Fa-f]{4}_)/g, (letter) => `_x${hex(letter)}_`)
    .replace(/[&<>\r]/g, (letter) => `&#x${hex(letter)};`);
  return `<c s="1" t="inlineStr"><is><t xml:space="preserve">${text}</t></is></c>`;
}

/** The least that makes an .xlsx file. */
function workbook(rows) {
  const schemas = "http://schemas.openxmlformats.org";
  const [main, relations] = [
    `${schemas}/spreadsheetml/2006/main`,
    `${schemas}/officeDocument/2006/relationships`,
  ];
  const type = (part, name) =>
    `<Override PartName="/xl/${part}.xml" ContentType="application/vnd.openxmlformats-officedocument.spreadsheetml.${name}+xml"/>`;
  const related = (targets) =>
    `<Relationships xmlns="${schemas}/package/2006/relationships">${Object.entries(targets)
      .map(([kind, path]) => `<Relationship Id="${kind}" Type="${relations}/${kind}" Target="${path}"/>`)
      .join("")}</Relationships>`;
  const cells = rows.map((row) => `<row>${row.map(workbookCell).join("")}</row>`).join("");
  return zip({
    "[Content_Types].xml": `<Types xmlns="${schemas}/package/2006/content-types">
      <Default Extension="rels" ContentType="application/vnd.openxmlformats-package.relationships+xml"/>
      ${type("workbook", "sheet.main")}${type("sheet", "worksheet")}${type("styles", "styles")}</Types>`,
    "_rels/.rels": related({ officeDocument: "xl/workbook.xml" }),
    "xl/_rels/workbook.xml.rels": related({ worksheet: "sheet.xml", styles: "styles.xml" }),
    "xl/workbook.xml": `<workbook xmlns="${main}" xmlns:r="${relations}">
      <sheets><sheet name="Questions" sheetId="1" r:id="worksheet"/></sheets></workbook>`,
    "xl/styles.xml": `<styleSheet xmlns="${main}">
      <fonts><font><sz val="11"/><name val="Calibri"/></font></fonts>
      <fills><fill><patternFill patternType="none"/></fill><fill><patternFill patternType="gray125"/></fill></fills>
      <borders><border/></borders><cellStyleXfs><xf/></cellStyleXfs>
      <cellXfs><xf xfId="0"/><xf xfId="0" numFmtId="49" applyNumberFormat="1"/></cellXfs>
      <cellStyles><cellStyle name="Normal" xfId="0" builtinId="0"/></cellStyles></styleSheet>`,
    "xl/sheet.xml": `<worksheet xmlns="${main}"><sheetData>${cells}</sheetData></worksheet>`,
  });
}

const CRC_TABLE = Int32Array.from({ length: 256 }, (_, crc) => {
  for (let bit = 0; bit < 8; bit++) crc = (crc >>> 1) ^ (crc & 1 ? 0xedb88320 : 0);
  return crc;
});

/** Texts by their paths, as an uncompressed zip archive. */
function zip(files) {
  const [u16, u32] = [Uint16Array, Uint32Array].map((kind) => kind.of.bind(kind));
  const size = (parts) => new Blob(parts).size;
  const [entries, directory] = [[], []];
  for (const [path, text] of Object.entries(files)) {
    const bytes = new TextEncoder().encode(text);
    const crc = ~bytes.reduce((crc, byte) => CRC_TABLE[(crc ^ byte) & 255] ^ (crc >>> 8), -1);
    // The version needed, no flags, no compression, 1 January 1980; the checksum and both sizes; the path's length.
    const facts = [u16(20, 0, 0, 0, 33), u32(crc, bytes.length, bytes.length), u16(path.length, 0)];
    directory.push("PK\x01\x02", u16(20), ...facts, u16(0, 0, 0), u32(0, size(entries)), path);
    entries.push("PK\x03\x04", ...facts, path, bytes);
  }
  const { length } = Object.keys(files);
  const end = ["PK\x05\x06", u16(0, 0, length, length), u32(size(directory), size(entries)), u16(0)];
  return new Blob([...entries, ...directory, ...end]);
}

function download(name, content) {
  const href = URL.createObjectURL(new Blob([content], { type: "application/octet-stream" }));
  h("a", { href, download: name }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
}
