"use strict";
// Only a page of each list is in the document at a time, which keeps a large report quick.
const CONVERSATIONS_PER_PAGE = 25;
const TURNS_PER_PAGE = 200;
const TIMELINE_SLOTS = 120;
const NO_PREDICTION = -1;

const byId = (id) => document.getElementById(id);
const report = JSON.parse(byId("data").textContent);
const number = (value) => value.toLocaleString("en");
const counted = (value, noun) => `${number(value)} ${noun}${value === 1 ? "" : "s"}`;
const speakerName = (conversation, speaker) => conversation.speakers[speaker] || "(no speaker)";

let listed = report.conversations;
let selected = listed[0];

function element(tag, properties = {}, ...children) {
  const node = Object.assign(document.createElement(tag), properties);
  for (const child of children) node.append(child);
  return node;
}

function coloured(node, label) {
  node.style.setProperty("--colour", report.colours[label] ?? "#d8dce1");
  return node;
}

function labelCounts(turns, counts = report.labels.map(() => 0)) {
  for (const [, , label] of turns) if (label !== NO_PREDICTION) counts[label]++;
  return counts;
}

function showPager(id, page, size, total, show) {
  const step = (textContent, to) =>
    element("button", { textContent, disabled: to < 0 || to * size >= total, onclick: () => show(to) });
  const range = `${number(page * size + 1)}–${number(Math.min(total, (page + 1) * size))} of ${number(total)}`;
  byId(id).replaceChildren(...(total > size ? [step("Previous", page - 1), range, step("Next", page + 1)] : []));
}

function conversationRow(conversation) {
  const mix = element("div", { className: "mix" });
  labelCounts(conversation.turns).forEach((count, label) => {
    const part = coloured(element("span", { title: `${report.labels[label]}: ${number(count)}` }), label);
    part.style.flexGrow = count;
    mix.append(part);
  });
  const negative = report.negativeLabels.length ? `${Math.round(100 * conversation.negative)}%` : "–";
  const row = element(
    "tr",
    { tabIndex: 0, ariaCurrent: String(conversation === selected) },
    element("td", { title: conversation.id }, conversation.id),
    element("td", { className: "number" }, number(conversation.turns.length)),
    element("td", { className: "number" }, negative),
    element("td", {}, mix),
  );
  row.onclick = () => {
    selected = conversation;
    for (const other of row.parentNode.children) other.ariaCurrent = String(other === row);
    showSelected();
  };
  row.onkeydown = (event) => event.key === "Enter" && row.click();
  return row;
}

function showConversations(page) {
  const shown = listed.slice(page * CONVERSATIONS_PER_PAGE, (page + 1) * CONVERSATIONS_PER_PAGE);
  const nothing = element("tr", {}, element("td", { colSpan: 4 }, "Nothing matches."));
  byId("conversations").replaceChildren(...(shown.length ? shown.map(conversationRow) : [nothing]));
  showPager("conversation-pages", page, CONVERSATIONS_PER_PAGE, listed.length, showConversations);
}

function showTimeline() {
  const { turns } = selected;
  const turnsPerSlot = Math.ceil(turns.length / TIMELINE_SLOTS);
  const width = 100 / Math.ceil(turns.length / turnsPerSlot);
  const lanes = selected.speakers.map(() => element("div", { className: "lane" }));
  for (let start = 0; start < turns.length; start += turnsPerSlot) {
    const spoken = new Map();
    for (let index = start; index < Math.min(turns.length, start + turnsPerSlot); index++) {
      const [speaker, , label] = turns[index];
      if (label !== NO_PREDICTION) spoken.set(speaker, [...(spoken.get(speaker) ?? []), index]);
    }
    for (const [speaker, indices] of spoken) {
      const counts = labelCounts(indices.map((index) => turns[index]));
      const label = counts.indexOf(Math.max(...counts));
      const first = indices.find((index) => turns[index][2] === label);
      const title = `Turn ${number(first + 1)}: ${report.labels[label]}`;
      const mark = coloured(element("span", { title, onclick: () => jumpTo(first) }), label);
      mark.style.left = `${(start / turnsPerSlot) * width}%`;
      mark.style.width = `calc(${width}% - 1px)`;
      lanes[speaker].append(mark);
    }
  }
  const ends = [1, turns.length].map((turn) => element("span", {}, `turn ${number(turn)}`));
  const timeline = byId("timeline");
  timeline.replaceChildren(element("div"), element("div", { className: "axis" }, ...ends));
  lanes.forEach((lane, speaker) => timeline.append(element("div", { className: "name" }, speakerName(selected, speaker)), lane));
  const meaning = turnsPerSlot > 1 ? `a speaker's most frequent emotion within ${number(turnsPerSlot)} turns` : "a turn";
  byId("timeline-note").textContent = `Each mark is ${meaning}. Click one to read it.`;
}

function showTranscript(page) {
  const start = page * TURNS_PER_PAGE;
  const items = selected.turns.slice(start, start + TURNS_PER_PAGE).map(([speaker, text, label, confidence], index) => {
    const emotion = label === NO_PREDICTION ? "no text" : `${report.labels[label]} ${confidence}%`;
    const byline = element(
      "div",
      { className: "byline" },
      element("span", {}, number(start + index + 1)),
      element("b", { className: "name" }, speakerName(selected, speaker)),
      element("span", { className: "emotion" }, emotion),
    );
    return coloured(element("li", {}, byline, element("div", { className: "text", dir: "auto" }, text)), label);
  });
  byId("transcript").replaceChildren(...items);
  byId("transcript").scrollTop = 0;
  showPager("turn-pages", page, TURNS_PER_PAGE, selected.turns.length, showTranscript);
}

function jumpTo(turn) {
  showTranscript(Math.floor(turn / TURNS_PER_PAGE));
  const item = byId("transcript").children[turn % TURNS_PER_PAGE];
  item.className = "chosen";
  byId("transcript").scrollTop = item.offsetTop;
}

function showSelected() {
  byId("selected").textContent = `Conversation ${selected.id}`;
  showTimeline();
  showTranscript(0);
}

function showHeader() {
  const counts = report.labels.map(() => 0);
  for (const conversation of report.conversations) labelCounts(conversation.turns, counts);
  const total = counts.reduce((sum, count) => sum + count);
  document.title = byId("title").textContent = `Emotions in ${report.title}`;
  byId("totals").textContent =
    `${counted(total, "message")} in ${counted(report.conversations.length, "conversation")}, labelled by a model.`;
  counts.forEach((count, label) =>
    byId("legend").append(coloured(element("span", { className: "emotion" }, `${report.labels[label]} ${number(count)}`), label)),
  );
  byId("ranking").textContent = report.negativeLabels.length
    ? `Most negative first. “Negative” is an aggregate of the turns: their mean probability of ${report.negativeLabels.join(", ")}.`
    : "In the file's order, because none of this model's labels is known to be negative.";
}

byId("search").oninput = (event) => {
  const wanted = event.target.value.trim().toLowerCase();
  const matches = (text) => text.toLowerCase().includes(wanted);
  listed = report.conversations.filter(
    ({ id, speakers, turns }) => matches(id) || speakers.some(matches) || turns.some(([, text]) => matches(text)),
  );
  showConversations(0);
};

document.body.classList.toggle("single", report.conversations.length === 1);
showHeader();
showConversations(0);
showSelected();
