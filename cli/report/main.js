// Puts the page together, and redraws it when a filter or the view changes.
const SEARCH_DELAY_MS = 120;

const OVERVIEW = { name: "Overview", draw: overview };
const CONVERSATIONS = { name: "Conversations", draw: conversationList, count: () => shown.conversations.length };
const MESSAGES = { name: "Messages", draw: messageList, count: () => shown.turns.length };
const tabs = new Map([OVERVIEW, CONVERSATIONS, MESSAGES].map((view) => [view, button("", () => showView(view))]));
let currentView = OVERVIEW;

const currentTab = () => tabs.get(currentView);

function drawView() {
  for (const [view, tab] of tabs) {
    tab.replaceChildren(view.name, view.count ? element("small", {}, ` ${number(view.count())}`) : "");
    tab.ariaCurrent = String(view === currentView);
  }
  byId("view").replaceChildren(shown.turns.length ? currentView.draw() : note("Nothing matches."));
  byId("view").scrollTop = 0;
  byId("download").disabled = !shown.turns.length;
}

function showView(view) {
  currentView = view;
  drawView();
  currentTab().focus();
}

function refresh() {
  applyFilters();
  drawView();
  if (opened) showConversation();
}

let searchTimer;
byId("search").oninput = () => {
  clearTimeout(searchTimer);
  if (currentView === OVERVIEW) currentView = MESSAGES;
  searchTimer = setTimeout(refresh, SEARCH_DELAY_MS);
};
byId("show-filters").onclick = ({ target }) => (target.ariaExpanded = String(target.ariaExpanded === "false"));
byId("download").onclick = () =>
  currentView === MESSAGES ? downloadMessages(shown.turns) : downloadConversations(shown.conversations);
byId("download-conversation").onclick = () => downloadMessages(opened.conversation.turns);
byId("close").onclick = closeConversation;
byId("conversation").addEventListener("keydown", ({ key }) => key === "Escape" && closeConversation());
// In a frame, this script may run before the page has a size.
new ResizeObserver(centreChosenTurn).observe(byId("transcript"));

document.title = byId("title").textContent = `Emotions in ${report.title}`;
byId("views").append(...tabs.values());
addFilterBoxes();
refresh();
if (conversations.length === 1) openConversation(conversations[0], null, report.opensAtEnd ? turns.at(-1) : null);
