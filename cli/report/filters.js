// Chooses the messages that pass every filter. A conversation is shown if any of its messages is.
const MOST_CHOICES = 2000;
const USUAL_COLUMN_FILTERS = 2;

/** The filters in force, by what they are about. Each has a `text`, and `passes` a turn or not. */
const filters = new Map();
const shown = { turns: [], conversations: [], pattern: null };

const valueName = (column, code) => column.values[code] || "(blank)";

/** A facet has `values`, and gives the `codeOf` a turn or, where a turn may have several, says if it `has` one. */
const emotionFacet = { name: "emotion", values: labels, codeOf: (turn) => turn.label };
const speakerFacet = { name: "speaker", values: speakers, codeOf: (turn) => turn.speaker };
const outcomeFacet = {
  name: "outcome",
  values: outcomes.map(({ name }) => name),
  has: (turn, outcome) => turn.conversation.outcomes.includes(outcome),
};
const courseFacet = { name: "start → end", values: report.courses, codeOf: (turn) => turn.conversation.course };

/** What has too many values for a drop-down is left to the search. */
const isTooMany = ({ values }) => values.length > MOST_CHOICES;
const offersChoice = (subject) => subject.values.length > 1 && !isTooMany(subject);
const searchedFacets = [speakerFacet, ...fileColumns.filter(isTooMany)];

function setFilter(subject, filter) {
  if (filter) filters.set(subject, filter);
  else filters.delete(subject);
  refresh();
}

function setFacet(subject, code) {
  const passes = subject.has ? (turn) => subject.has(turn, code) : (turn) => subject.codeOf(turn) === code;
  setFilter(subject, code !== null && { text: `${subject.name}: ${valueName(subject, code)}`, code, passes });
}

function searchTest(pattern) {
  const valueTests = searchedFacets.map(({ values, codeOf }) => {
    const hits = values.map((value) => pattern.test(value));
    return (turn) => hits[codeOf(turn)];
  });
  const found = new Set(conversations.filter(({ id }) => pattern.test(id)));
  return (turn) => found.has(turn.conversation) || valueTests.some((hit) => hit(turn)) || pattern.test(turn.text);
}

function applyFilters() {
  shown.pattern = searchPattern(byId("search").value);
  const tests = [...filters.values()].map(({ passes }) => passes);
  if (shown.pattern) tests.push(searchTest(shown.pattern));
  shown.turns = turns.filter((turn) => tests.every((passes) => passes(turn)));
  shown.conversations = conversationsOf(shown.turns);
  showChosenFilters();
}

const facetBoxes = new Map();

function facetBox(subject) {
  const choices = subject.values.map((_, code) => [code, valueName(subject, code)]);
  if (subject !== outcomeFacet) choices.sort(([, a], [, b]) => alphabetically(a, b));
  choices.unshift([null, `Any ${subject.name}`]);
  const box = dropDown(subject.name, choices, (code) => setFacet(subject, code));
  facetBoxes.set(subject, { box, codes: choices.map(([code]) => code) });
  return box;
}

function showChosenFilters() {
  for (const [subject, { box, codes }] of facetBoxes) {
    box.selectedIndex = codes.indexOf(filters.get(subject)?.code ?? null);
  }
  const chips = [...filters].map(([subject, { text }]) => {
    const onclick = () => {
      setFilter(subject, null);
      currentTab().focus();
    };
    return element("button", { className: "chip", ariaLabel: `Remove the filter ${text}`, onclick }, text);
  });
  byId("chosen").replaceChildren(...chips);
}

function addFilterBoxes() {
  const ofConversations = conversations.length > 1 ? [outcomeFacet, courseFacet] : [];
  const own = [emotionFacet, speakerFacet, ...ofConversations].filter(offersChoice);
  const boxes = [...own, ...fileColumns.filter(offersChoice)].map(facetBox);
  const others = boxes.splice(own.length + USUAL_COLUMN_FILTERS);
  const more = button("More…", () => {
    more.replaceWith(...others);
    others[0].focus();
  });
  byId("filters").append(...boxes, others.length ? more : "");
}
