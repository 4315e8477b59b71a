// The pane of one conversation. It stands beside the views, or on a narrow screen takes their place.
const TURNS_PER_PAGE = 200;

/** The conversation in the pane, the button that opened it, and the turn that was last gone to. */
let opened = null;

function facts(conversation) {
  const filled = groupColumns.filter((column) => column.textIn(conversation));
  return note(filled.map(({ name, textIn }) => `${name}: ${textIn(conversation)}`).join(" · "));
}

/** In the middle, what led up to it is seen too. Of a message that is too long for that, its hit is shown. */
function centreChosenTurn() {
  const box = byId("transcript");
  const chosen = box.querySelector("[aria-current]");
  if (!chosen) return;
  const sought = (chosen.offsetHeight > box.clientHeight && chosen.querySelector(".text mark")) || chosen;
  box.scrollTop = sought.offsetTop - Math.max(0, box.clientHeight - sought.offsetHeight) / 2;
}

/** Shows a page of the transcript, and gives the function that brings any turn into sight. */
function showTranscript(conversation, matches) {
  const [box, list] = [byId("transcript"), element("ol", { className: "messages" })];
  const item = (turn) => {
    const node = messageItem(turn, element("span", {}, number(turn.index + 1)), turn.text);
    node.classList.toggle("match", matches.has(turn));
    return node;
  };
  const pages = pager(conversation.turns.length, TURNS_PER_PAGE, (first, end) => {
    list.replaceChildren(...conversation.turns.slice(first, end).map(item));
    box.scrollTop = 0;
  });
  box.replaceChildren(facts(conversation), list, pages.node);
  pages.turnTo(0);
  return (turn) => {
    opened.turn = turn;
    pages.turnTo(Math.floor(turn.index / TURNS_PER_PAGE));
    list.children[turn.index % TURNS_PER_PAGE].ariaCurrent = "true";
    centreChosenTurn();
  };
}

/** The turns that pass the filters, unless all do. */
function matchesIn(conversation) {
  const matches = shown.turns.filter((turn) => turn.conversation === conversation);
  return matches.length < conversation.turns.length ? matches : [];
}

function showConversation() {
  const { conversation } = opened;
  const { start, end, turningPoint } = conversation;
  const matches = matchesIn(conversation);
  const goTo = showTranscript(conversation, new Set(matches));
  const nextMatch = () => goTo(matches.find(({ index }) => index > (opened.turn?.index ?? -1)) ?? matches[0]);
  const course = [
    start !== null && element("span", {}, `Negativity ${percent(start)} → ${percent(end)}`),
    ...outcomeBadges(conversation),
    turningPoint !== null && button("Turning point", () => goTo(conversation.turns[turningPoint])),
    matches.length > 0 && button(`Next match (${number(matches.length)})`, nextMatch),
  ];
  byId("conversation-title").textContent = `Conversation ${conversation.id}`;
  byId("course").replaceChildren(...course.filter(Boolean));
  byId("timeline").replaceChildren(...timeline(conversation, goTo));
  if (opened.turn) goTo(opened.turn);
}

/** Opens it at a turn; by default at its first match. */
function openConversation(conversation, opener, turn = matchesIn(conversation)[0]) {
  opened?.opener?.removeAttribute("aria-current");
  opened = { conversation, opener, turn };
  byId("conversation").hidden = false;
  showConversation();
  if (!opener) return;
  opener.ariaCurrent = "true";
  opener.scrollIntoView({ block: "nearest" });
  byId("conversation-title").focus();
}

function closeConversation() {
  const { opener } = opened;
  opened = null;
  byId("conversation").hidden = true;
  opener?.removeAttribute("aria-current");
  (opener?.isConnected ? opener : currentTab()).focus();
}
