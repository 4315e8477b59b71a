// A lane of coloured marks for each speaker. A lane is one stop for Tab, and the arrow keys move along it.
const TIMELINE_SLOTS = 60;
const MOST_LANES = 12;
const ARROW_STEPS = { ArrowLeft: "previousElementSibling", ArrowRight: "nextElementSibling" };

/** Pairs of a name and its turns. Beyond the most talkative, the speakers share a lane. */
function lanesOf(spoken) {
  const bySize = [...groupedBy(spoken, (turn) => turn.speaker)].sort(([, a], [, b]) => b.length - a.length);
  const named = new Set(bySize.slice(0, MOST_LANES).map(([speaker]) => speaker));
  return groupedBy(spoken, ({ speaker }) => (named.has(speaker) ? speakerName(speaker) : "(others)"));
}

/** One mark for neighbouring turns of a speaker. It stands for the turning point, or for their commonest emotion. */
function timelineMark(neighbours, choose) {
  const counts = labelCounts(neighbours);
  const commonest = counts.indexOf(Math.max(...counts));
  const turning = neighbours.find(({ index, conversation }) => index === conversation.turningPoint);
  const turn = turning ?? neighbours.find(({ label }) => label === commonest);
  const title = `Turn ${number(turn.index + 1)}, ${speakerName(turn.speaker)}: ${labels[turn.label]}`;
  const properties = { title, ariaLabel: title, tabIndex: -1, className: turning ? "turning" : "" };
  return coloured(element("button", { ...properties, onclick: () => choose(turn) }), turn.label);
}

function followArrows(event) {
  const mark = event.target[ARROW_STEPS[event.key]];
  mark?.focus();
  mark?.click();
}

function timeline(conversation, choose) {
  const turnsPerSlot = Math.ceil(conversation.turns.length / TIMELINE_SLOTS);
  const slots = Math.ceil(conversation.turns.length / turnsPerSlot);
  return [...lanesOf(conversation.turns)].flatMap(([name, said]) => {
    const marks = [...groupedBy(said, ({ index }) => Math.floor(index / turnsPerSlot))].map(([slot, neighbours]) =>
      styled(timelineMark(neighbours, choose), "grid-column", slot + 1),
    );
    marks[0].tabIndex = 0;
    const lane = element("div", { className: "lane", onkeydown: followArrows }, ...marks);
    lane.addEventListener("focusin", ({ target }) => marks.forEach((mark) => (mark.tabIndex = mark === target ? 0 : -1)));
    return [element("div", { className: "name", title: name }, name), styled(lane, "--slots", slots)];
  });
}
