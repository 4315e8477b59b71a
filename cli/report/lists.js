// The views that list the conversations, and the messages of them all.
const ROWS_PER_PAGE = 50;
const EXCERPT_LENGTH = 300;

function conversationList() {
  const columns = [
    { name: "Conversation", value: ({ id }) => id, show: ({ id }) => highlighted(id, shown.pattern) },
    hasTimes && { name: "Began", value: ({ time }) => time, show: timeText, className: "extra" },
    grouping && { name: grouping.name, value: grouping.textIn, className: "spare" },
    countColumn("Turns", (conversation) => conversation.turns.length, "extra"),
    shareColumn("Start", ({ start }) => start),
    shareColumn("End", ({ end }) => end),
    shareColumn("Worst", ({ worst }) => worst, "extra"),
    hasNegativity && { name: "Outcome", show: (conversation) => element("div", {}, ...outcomeBadges(conversation)) },
    { ...mixColumn((conversation) => conversation.turns), className: "extra" },
  ];
  const list = table(columns, shown.conversations, { size: ROWS_PER_PAGE, sortedBy: "End", open: openConversation });
  return element("section", { className: "card" }, list);
}

/** A message with its speaker, time and emotion. `place` says where it was said. */
function messageItem(turn, place, text) {
  const emotion = `${labels[turn.label]} ${percent(turn.confidence)}`;
  const byline = element(
    "div",
    { className: "byline" },
    place,
    element("b", { className: "name" }, highlighted(speakerName(turn.speaker), shown.pattern)),
    element("time", {}, timeText(turn)),
    turn.index === turn.conversation.turningPoint && badge("turning point", "turning"),
    emotionTag(turn.label, emotion),
  );
  const words = element("div", { className: "text", dir: "auto" }, highlighted(text, shown.pattern));
  return coloured(element("li", {}, byline, words), turn.label);
}

function foundItem(turn) {
  const place = `${conversations.length > 1 ? `${turn.conversation.id}, ` : ""}turn ${number(turn.index + 1)}`;
  const link = element("button", { className: "plain link" }, place);
  const item = messageItem(turn, link, excerpt(turn.text, shown.pattern, EXCERPT_LENGTH));
  item.onclick = () => openConversation(turn.conversation, link, turn);
  return item;
}

function messageList() {
  const list = element("ol", { className: "messages" });
  const pages = pager(shown.turns.length, ROWS_PER_PAGE, (first, end) => {
    list.replaceChildren(...shown.turns.slice(first, end).map(foundItem));
    byId("view").scrollTop = 0;
  });
  pages.turnTo(0);
  return element("section", { className: "card" }, list, pages.node);
}
