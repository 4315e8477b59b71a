// A table that can be sorted, and whose rows lead somewhere.

/**
 * A column has a `name` and a `value` of a row, by which it is sorted. It may `show` a row in another way, and have a
 * `className`: "number", "extra" if only a wide table has room for it, or "spare" if a narrow one can do without it.
 * False stands for no column.
 */
function table(allColumns, rows, { size, open, sortedBy }) {
  const columns = allColumns.filter(Boolean);
  const body = element("tbody");
  const headings = columns.map((column) => {
    const name = column.value ? button(column.name, () => sort(column), "plain") : column.name;
    return element("th", { className: column.className ?? "" }, name);
  });
  const pages = pager(rows.length, size, (first, end) => {
    body.replaceChildren(...rows.slice(first, end).map(tableRow));
    if (body.isConnected) body.parentNode.tHead.scrollIntoView({ block: "nearest" });
  });

  function tableRow(row) {
    const [name, ...others] = columns.map(({ show, value }) => (show ?? value)(row));
    const link = element("button", { className: "plain link" }, name);
    const cells = [link, ...others].map((cell, place) => element("td", { className: headings[place].className }, cell));
    return element("tr", { onclick: () => open(row, link) }, ...cells);
  }

  function sort(column) {
    const heading = headings[columns.indexOf(column)];
    const keys = new Map(rows.map((row) => [row, column.value(row) ?? -Infinity]));
    const isText = typeof keys.get(rows[0]) === "string";
    const ascending = heading.ariaSort ? heading.ariaSort === "descending" : isText;
    const compare = isText ? alphabetically : (a, b) => (a > b) - (a < b);
    rows = [...rows].sort((a, b) => (ascending ? 1 : -1) * compare(keys.get(a), keys.get(b)));
    for (const other of headings) other.ariaSort = null;
    heading.ariaSort = ascending ? "ascending" : "descending";
    pages.turnTo(0);
  }

  const first = columns.find((column) => column.name === sortedBy);
  if (first) sort(first);
  else pages.turnTo(0);
  const head = element("thead", {}, element("tr", {}, ...headings));
  return element("div", { className: "table" }, element("table", {}, head, body), pages.node);
}

const countColumn = (name, value, className = "") => ({
  name, value, show: (row) => number(value(row)), className: `number ${className}`,
});
const shareColumn = (name, value, className = "") =>
  hasNegativity && { name, value, show: (row) => meter(value(row)), className: `number ${className}` };
const mixColumn = (turnsOf) => ({ name: "Emotions", show: (row) => emotionMix(turnsOf(row)), className: "spare" });
