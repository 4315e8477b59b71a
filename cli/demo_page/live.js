// A conversation that is typed a message at a time. Gradio runs this with `element`, `props` and `server`.
// The visitor's tab holds the conversation and sends all of it each time, so it outlives a reload and the server.
const form = element.querySelector("form");
const [view, problem, waiting, speakers] = [".view", ".problem", ".waiting", ".speakers"].map((part) =>
  element.querySelector(part),
);
const { message, speaker, restart } = form.elements;
const boxes = [...form.querySelectorAll("input, textarea")];
const typed = () => Object.fromEntries(boxes.map((box) => [box.name, box.value]));

const saved = JSON.parse(sessionStorage.getItem(props.storage_key));
let conversation = saved?.conversation ?? { turns: [], unanswered: [] };
let answering = Promise.resolve();

function save() {
  sessionStorage.setItem(props.storage_key, JSON.stringify({ conversation, typed: typed() }));
}

function speakerButton(name) {
  const onclick = () => {
    speaker.value = name;
    message.focus();
    save();
  };
  return Object.assign(document.createElement("button"), { type: "button", textContent: name, onclick });
}

function showState() {
  const { turns, unanswered } = conversation;
  waiting.textContent = unanswered.length ? `Working on: ${unanswered.map(({ text }) => text).join(" · ")}` : "";
  const names = new Set([...turns, ...unanswered].map((turn) => turn.speaker).filter(Boolean));
  speakers.replaceChildren(...[...names].map(speakerButton));
  save();
}

/** Has the server answer a turn, or with none, show the conversation as it stands. */
async function answer(asked, turn) {
  if (asked !== conversation) return;
  const request = { ...typed(), turns: turn ? [...asked.turns, turn] : asked.turns };
  const reply = await server.answer(request).catch(() => null);
  if (asked !== conversation) return; // the visitor has started again
  if (turn) asked.unanswered.shift();
  if (reply?.view) {
    asked.turns = reply.turns;
    view.innerHTML = reply.view;
    view.scrollTop = view.scrollHeight;
  } else {
    problem.textContent = reply?.problem ?? "The demo did not answer. Try again.";
    if (turn) message.value = `${turn.text} ${message.value}`.trim();
  }
  showState();
}

function answerInOrder(turn) {
  const asked = conversation;
  answering = answering.then(() => answer(asked, turn));
}

form.oninput = save;

form.onsubmit = (event) => {
  event.preventDefault();
  const turn = { speaker: speaker?.value.trim(), text: message.value.trim() };
  problem.textContent = turn.text ? "" : "Type a message first.";
  message.value = "";
  message.focus();
  if (!turn.text) return;
  conversation.unanswered.push(turn);
  showState();
  answerInOrder(turn);
};

restart.onclick = () => {
  conversation = { turns: [], unanswered: [] };
  answering = Promise.resolve();
  view.textContent = problem.textContent = "";
  showState();
  message.focus();
};

for (const box of boxes) box.value = saved?.typed[box.name] ?? box.value;
showState();
if (conversation.turns.length) answerInOrder();
conversation.unanswered.forEach((turn) => answerInOrder(turn));
