// The report's data as objects. Every judgement about a conversation was made before the page was written.
const report = JSON.parse(document.getElementById("data").textContent);
const { labels, speakers } = report;
const outcomes = report.outcomes.map(([name, tone, meaning]) => ({ name, tone, meaning }));
const UNHAPPY = 0; // its place among the outcomes
const MEASURES = ["start", "end", "change", "worst"];

report.conversations.forEach((conversation, place) => {
  conversation.place = place;
  conversation.turns = conversation.turns.map(
    ([speaker, text, label, confidence, negativity, ofCustomer, time], index) => ({
      conversation, index, speaker, text, label, confidence, negativity, ofCustomer, time,
    }),
  );
  conversation.time = conversation.turns.find((turn) => turn.time)?.time ?? null;
});

/** Those that ended worst come first. */
const conversations = report.conversations
  .filter((conversation) => conversation.turns.length)
  .sort((a, b) => (b.end ?? -1) - (a.end ?? -1));
const turns = conversations.flatMap((conversation) => conversation.turns);

/** The file's own columns. A code is a place in `values`; a conversation has one code, or one for each turn. */
const fileColumns = report.columns.map(({ name, groups, values, cells, parts }) => ({
  name,
  groups,
  values,
  codeOf: ({ conversation: { place }, index }) => (Array.isArray(cells[place]) ? cells[place][index] : cells[place]),
  textIn: ({ place }) => [...new Set([cells[place]].flat())].map((code) => values[code]).join(", "),
  measuresOf: (conversation, code) => parts[conversation.place]?.[code] ?? conversation,
}));
const groupColumns = fileColumns.filter((column) => column.groups);

/** A time is in seconds since 1970, or it is text where the file has no certain dates. */
const isDated = ({ time }) => typeof time === "number";
const hasTimes = turns.some((turn) => turn.time);
const hasClocks = turns.some((turn) => isDated(turn) && turn.time % 86_400);
const hasNegativity = report.negativeLabels.length > 0;

const isNegative = (turn) => report.negativeLabels.includes(labels[turn.label]);
const speakerName = (speaker) => speakers[speaker] || "(no speaker)";
const conversationsOf = (someTurns) => [...new Set(someTurns.map((turn) => turn.conversation))];
const withOutcome = (some, outcome) => some.filter((conversation) => conversation.outcomes.includes(outcome));

function groupedBy(items, keyOf) {
  const groups = new Map();
  for (const item of items) {
    const key = keyOf(item);
    if (groups.has(key)) groups.get(key).push(item);
    else groups.set(key, [item]);
  }
  return groups;
}

function mean(items, valueOf) {
  return items.length ? items.reduce((sum, item) => sum + valueOf(item), 0) / items.length : null;
}

function labelCounts(someTurns) {
  const counts = labels.map(() => 0);
  for (const turn of someTurns) counts[turn.label]++;
  return counts;
}
