// The current list as a file for spreadsheets.

/** A spreadsheet runs a cell that starts like a formula, even in quotes. An apostrophe keeps it text. */
function csvCell(value) {
  if (typeof value !== "string") return value ?? "";
  const formula = /^(\s*[=+\-@＝＋－＠]|[\t\r\n])/.test(value);
  return `"${formula ? "'" : ""}${value.replaceAll('"', '""')}"`;
}

function csv(tables, { now, other }, rows) {
  const columns = [
    ["id", (i) => tables.ids[i]],
    ["title", (i) => tables.titles[i]],
    ["question", (i) => tables.questions[i]],
    ["gold", (i) => [...new Set(tables.golds[i].map(([text]) => text))].join(" | ")],
  ];
  for (const [prefix, reading] of other
    ? [
        ["", now],
        ["other_", other],
      ]
    : [["", now]]) {
    const { name, spans, margins } = reading.system;
    const threshold = Number.isFinite(reading.threshold) ? reading.threshold : String(reading.threshold);
    columns.push(
      [`${prefix}model`, () => name],
      [`${prefix}answer`, (i) => reading.answer(i)],
      [`${prefix}outcome`, (i) => (reading.error(i) ? `type${reading.error(i)}` : "correct")],
      [`${prefix}f1`, (i) => reading.f1(i)],
      [`${prefix}best_span`, (i) => spans[i][0]?.[0] ?? ""],
      [`${prefix}margin`, (i) => margins?.[i]],
      [`${prefix}threshold`, () => margins && threshold],
    );
  }
  const lines = [
    columns.map(([name]) => name),
    ...rows.map((i) => columns.map(([, cell]) => csvCell(cell(i)))),
  ];
  return `\ufeff${lines.map((cells) => cells.join(",")).join("\r\n")}\r\n`; // Excel needs the mark to read UTF-8
}

function download(name, text) {
  const href = URL.createObjectURL(new Blob([text], { type: "text/csv" }));
  h("a", { href, download: name }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
}
