// Saves conversations, messages or groups as a CSV file.
const FORMULA_START = /^\s*[=+\-@]/;
const SIGNED_NUMBER = /^\s*[+-]\d[\d.,]*(?:[eE][+-]?\d+)?\s*$/;

/** As in the command's own CSV, a cell that a spreadsheet would run as a formula gets an apostrophe in front. */
function csvCell(value) {
  const text = String(value ?? "");
  const inert = FORMULA_START.test(text) && !SIGNED_NUMBER.test(text) ? `'${text}` : text;
  return `"${inert.replaceAll('"', '""')}"`;
}

/** `fields` are pairs of a name and a function of a row. A file's column that has one of our names gains `input_`. */
function saveCsv(subject, rows, fields, fileFields) {
  const names = fields.map(([name]) => name);
  const header = [...names, ...fileFields.map(([name]) => (names.includes(name) ? `input_${name}` : name))];
  const readers = [...fields, ...fileFields].map(([, read]) => read);
  const line = (cells) => `${cells.map(csvCell).join(",")}\r\n`;
  const lines = rows.map((row) => line(readers.map((read) => read(row))));
  // Without the byte-order mark, Excel reads the file in the local code page.
  const href = URL.createObjectURL(new Blob([`\ufeff${line(header)}${lines.join("")}`], { type: "text/csv" }));
  element("a", { href, download: `${report.title.replace(/\.\w+$/, "")} ${subject}.csv` }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
}

const timeFields = hasTimes ? [["time", (item) => timeText(item, 19)]] : [];

function downloadConversations(some) {
  const fields = [
    ["conversation", ({ id }) => id],
    ...timeFields,
    ["turns", (conversation) => conversation.turns.length],
    ...MEASURES.map((name) => [name, (conversation) => conversation[name]]),
    ["turning_point", ({ turningPoint }) => (turningPoint === null ? "" : turningPoint + 1)],
    ["outcome", (conversation) => conversation.outcomes.map((outcome) => outcomes[outcome].name).join(", ")],
  ];
  saveCsv("conversations", some, fields, groupColumns.map(({ name, textIn }) => [name, textIn]));
}

function downloadMessages(some) {
  const fields = [
    ["conversation", (turn) => turn.conversation.id],
    ["turn", (turn) => turn.index + 1],
    ...timeFields,
    ["speaker", (turn) => speakers[turn.speaker]],
    ["text", (turn) => turn.text],
    ["predicted_emotion", (turn) => labels[turn.label]],
    ["confidence", (turn) => turn.confidence],
    ["negativity", (turn) => turn.negativity],
  ];
  const fileFields = fileColumns.map(({ name, values, codeOf }) => [name, (turn) => values[codeOf(turn)]]);
  saveCsv("messages", some, fields, fileFields);
}

function downloadGroups({ name, values }, groups) {
  const rounded = (figure) => (group) => group[figure]?.toFixed(4);
  const fields = [
    ["conversations", ({ count }) => count],
    ["unhappy", ({ unhappy }) => unhappy],
    ["unhappy_share", rounded("share")],
    ...MEASURES.map((measure) => [measure, rounded(measure)]),
  ];
  const worstFirst = groups.toSorted((a, b) => b.end - a.end);
  saveCsv(`by ${name}`, worstFirst, [[name, ({ code }) => values[code]], ...fields], []);
}
