// The first view: how many conversations went how, when, with whom, and which to read first.
const ROWS_IN_A_CARD = 6;

const card = (title, ...parts) => element("section", { className: "card" }, element("h2", {}, title), ...parts);

/** A column with another value for every conversation forms no groups, unless it is the agent's, which is first. */
const groupings = groupColumns.filter(
  ({ values }, place) => values.length > 1 && (place === 0 || values.length < conversations.length),
);
let grouping = groupings[0];

function drillDown(subject, code, view) {
  setFacet(subject, code);
  showView(view);
}

function outcomeTiles() {
  const total = shown.conversations.length;
  const tile = (name, count, detail, className, onclick) =>
    element("button", { className: `tile ${className}`, onclick }, element("b", {}, number(count)), name, note(detail));
  const tiles = outcomes.map(({ name, tone }, outcome) => {
    const count = withOutcome(shown.conversations, outcome).length;
    const open = () => drillDown(outcomeFacet, outcome, CONVERSATIONS);
    return tile(name, count, `${percent(count / total)} of them`, tone, open);
  });
  const all = tile("conversations", total, counted(shown.turns.length, "message"), "", () => showView(CONVERSATIONS));
  return element("div", { className: "tiles" }, all, ...tiles);
}

/** The figures of `compm summarize --by`, for the conversations that are shown. */
function groupFigures() {
  return [...groupedBy(shown.turns, grouping.codeOf)].map(([code, said]) => {
    const parts = conversationsOf(said).map((conversation) => grouping.measuresOf(conversation, code));
    const members = parts.filter(({ end }) => end !== null);
    const unhappy = withOutcome(members, UNHAPPY).length;
    const means = Object.fromEntries(MEASURES.map((name) => [name, mean(members, (member) => member[name])]));
    return { code, count: members.length, unhappy, share: members.length ? unhappy / members.length : null, ...means };
  });
}

function groupTable() {
  const columns = [
    { name: grouping.name, value: ({ code }) => valueName(grouping, code) },
    countColumn("Count", ({ count }) => count),
    shareColumn("Start", ({ start }) => start, "spare"),
    shareColumn("End", ({ end }) => end),
    countColumn("Unhappy", ({ unhappy }) => unhappy),
    shareColumn("Share", ({ share }) => share, "spare"),
  ];
  const open = ({ code }) => drillDown(grouping, code, CONVERSATIONS);
  return table(columns, groupFigures(), { size: ROWS_IN_A_CARD, sortedBy: "End", open });
}

function groupCard() {
  const box = dropDown("group by", groupings.map((column) => [column, column.name]), (column) => {
    grouping = column;
    section.lastChild.replaceWith(groupTable());
  });
  box.selectedIndex = groupings.indexOf(grouping);
  const title = element("label", {}, "By ", box);
  const onclick = () => downloadGroups(grouping, groupFigures());
  const save = element("button", { className: "corner", ariaLabel: "Download the groups as CSV", onclick }, "CSV");
  const section = card(title, save, note("Conversations, their mean negativity, and the unhappy ends."), groupTable());
  return section;
}

/** The turning point or, of an unhappy end, the last negative message that counts. */
function tellingTurn(conversation, outcome) {
  if (outcome !== UNHAPPY) return conversation.turns[conversation.turningPoint];
  const felt = conversation.turns.filter((turn) => turn.ofCustomer);
  return felt.findLast(isNegative) ?? felt.at(-1);
}

function outcomeCard({ name, meaning }, outcome) {
  const members = withOutcome(shown.conversations, outcome);
  if (outcome !== UNHAPPY) members.sort((a, b) => Math.abs(b.change) - Math.abs(a.change));
  const quote = (conversation) => tellingTurn(conversation, outcome);
  const columns = [
    { name: "Conversation", value: ({ id }) => id },
    { name: "Message", show: (conversation) => excerpt(quote(conversation).text, null, 100), className: "quote" },
    shareColumn("End", ({ end }) => end),
  ];
  const open = (conversation, link) => openConversation(conversation, link, quote(conversation));
  const list = members.length ? table(columns, members, { size: ROWS_IN_A_CARD, open }) : "None.";
  return card(name[0].toUpperCase() + name.slice(1), note(meaning), list);
}

function speakerCard(felt, whose) {
  const columns = [
    { name: "Name", value: ([speaker]) => speakerName(speaker) },
    countColumn("Messages", ([, said]) => said.length),
    hasNegativity && countColumn("Negative", ([, said]) => said.filter(isNegative).length),
    mixColumn(([, said]) => said),
  ];
  const rows = [...groupedBy(felt, (turn) => turn.speaker)];
  const open = ([speaker]) => drillDown(speakerFacet, speaker, MESSAGES);
  return card(`By ${whose}`, table(columns, rows, { size: ROWS_IN_A_CARD, sortedBy: "Negative", open }));
}

function emotionCard(felt, whose) {
  const columns = [
    { name: "Emotion", value: ([label]) => labels[label], show: ([label]) => emotionTag(label, labels[label]) },
    countColumn("Messages", ([, count]) => count),
    { name: "Share", show: ([, count]) => percent(count / felt.length), className: "number" },
  ];
  const rows = [...labelCounts(felt).entries()].filter(([, count]) => count);
  const open = ([label]) => {
    if (felt !== shown.turns) setFilter("side", { text: "customers only", passes: (turn) => turn.ofCustomer });
    drillDown(emotionFacet, label, MESSAGES);
  };
  return card(`The ${whose}s’ emotions`, table(columns, rows, { size: 2 * ROWS_IN_A_CARD, sortedBy: "Messages", open }));
}

function overview() {
  const isCollection = conversations.length > 1;
  const ofCustomers = report.hasCustomer ? shown.turns.filter((turn) => turn.ofCustomer) : [];
  const feelings = ofCustomers.length ? [ofCustomers, "customer"] : [shown.turns, "speaker"];
  const measure = `Negativity is the probability of ${report.negativeLabels.join(", ")}. ${report.whose}.`;
  return element(
    "div",
    { className: "overview" },
    note(`Labelled by a model. ${hasNegativity ? measure : "None of its labels is known to be negative."}`),
    isCollection && outcomeTiles(),
    hasNegativity && negativityChart(...feelings),
    hasNegativity && isCollection && grouping && groupCard(),
    ...(isCollection ? outcomes.map(outcomeCard) : []),
    speakerCard(...feelings),
    emotionCard(...feelings),
  );
}
