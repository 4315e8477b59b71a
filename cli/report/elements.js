// Small parts that the views share. Text only ever enters the page as text nodes.
const byId = (id) => document.getElementById(id);
const number = new Intl.NumberFormat("en").format;
const alphabetically = new Intl.Collator("en", { numeric: true }).compare;
const counted = (count, noun) => `${number(count)} ${noun}${count === 1 ? "" : "s"}`;
const percent = (share) => (share === null ? "–" : `${Math.round(100 * share)}%`);
const isoTime = (seconds) => new Date(1000 * seconds).toISOString().replace("T", " ");
const timeText = (item, length = 16) => (isDated(item) ? isoTime(item.time).slice(0, hasClocks ? length : 10) : item.time);

/** A child that is false, null or empty is left out. */
function element(tag, properties = {}, ...children) {
  const node = Object.assign(document.createElement(tag), properties);
  node.append(...children.filter(Boolean));
  return node;
}

const button = (text, onclick, className = "") => element("button", { onclick, className }, text);
const note = (text) => element("p", { className: "note" }, text);
const badge = (text, tone) => element("span", { className: `badge ${tone}` }, text);
const outcomeBadges = (conversation) =>
  conversation.outcomes.map((outcome) => badge(outcomes[outcome].name, outcomes[outcome].tone));

function styled(node, property, value) {
  node.style.setProperty(property, value);
  return node;
}

const coloured = (node, label) => styled(node, "--colour", report.colours[label]);
const emotionTag = (label, text) => coloured(element("span", { className: "emotion" }, text), label);
const meter = (share) => styled(element("span", { className: "meter" }, percent(share)), "--share", share ?? 0);

function emotionMix(someTurns) {
  const counts = labelCounts(someTurns);
  const title = counts.flatMap((count, label) => (count ? `${labels[label]} ${number(count)}` : [])).join(", ");
  const parts = counts.map((count, label) => count && styled(coloured(element("span"), label), "flex-grow", count));
  return element("div", { className: "mix", role: "img", title }, ...parts);
}

/** A drop-down of [value, text] pairs. */
function dropDown(name, choices, choose) {
  const select = element("select", { ariaLabel: name, onchange: () => choose(choices[select.selectedIndex][0]) });
  for (const [, text] of choices) select.append(new Option(text));
  return select;
}

/** Previous and Next for a long list. Only a page of it is in the document, which keeps a large report quick. */
function pager(total, size, showPage) {
  let page = 0;
  const previous = button("Previous", () => turnTo(page - 1));
  const next = button("Next", () => turnTo(page + 1));
  const range = element("span");
  function turnTo(wanted) {
    page = wanted;
    const [first, end] = [page * size, Math.min(total, (page + 1) * size)];
    range.textContent = `${number(first + 1)}–${number(end)} of ${number(total)}`;
    [previous.disabled, next.disabled] = [first === 0, end === total];
    showPage(first, end);
  }
  return { turnTo, node: element("div", { className: "pager", hidden: total <= size }, previous, range, next) };
}
