// The chart of negativity over time, or without times, from the conversations' first turns to their last.
const MOST_BARS = 40;
const STAGES = ["opening", "early", "middle", "late", "closing"];

/** Periods of equal length. Each kind numbers a time's period, and gives the time at which a period starts. */
const evenPeriods = (unit, seconds, nameLength, offset = 0) => ({
  unit,
  of: (time) => Math.floor((time - offset) / seconds),
  name: (period) => isoTime(period * seconds + offset).slice(0, nameLength),
});

function monthlyPeriods(unit, months, nameLength) {
  const monthOf = (date) => 12 * date.getUTCFullYear() + date.getUTCMonth();
  return {
    unit,
    of: (time) => Math.floor(monthOf(new Date(1000 * time)) / months),
    name: (period) => isoTime(Date.UTC(2000, months * period - 12 * 2000) / 1000).slice(0, nameLength),
  };
}

const FIRST_MONDAY = 4 * 86_400;
const PERIODS = [
  ...(hasClocks ? [evenPeriods("minute", 60, 16), evenPeriods("hour", 3600, 16)] : []),
  evenPeriods("day", 86_400, 10),
  evenPeriods("week", 7 * 86_400, 10, FIRST_MONDAY),
  monthlyPeriods("month", 1, 7),
  monthlyPeriods("year", 12, 4),
];

/** The finest periods of which the chart has room for all. */
function timeScale(timed) {
  const first = timed.reduce((least, { time }) => Math.min(least, time), Infinity);
  const last = timed.reduce((most, { time }) => Math.max(most, time), -Infinity);
  const count = (periods) => periods.of(last) - periods.of(first) + 1;
  const roomy = (periods) => count(periods) <= (periods.unit === "day" ? MOST_BARS / 2 : MOST_BARS);
  const periods = PERIODS.find(roomy) ?? PERIODS.at(-1);
  const slots = Array.from({ length: count(periods) }, (_, step) => periods.of(first) + step);
  return { ...periods, slots, slotOf: (turn) => (isDated(turn) ? periods.of(turn.time) : null) };
}

const STAGE_SCALE = {
  unit: "stage",
  slots: [...STAGES.keys()],
  slotOf: (turn) => Math.floor((STAGES.length * (turn.index + 0.5)) / turn.conversation.turns.length),
  name: (stage) => STAGES[stage],
};

function negativityChart(felt, whose) {
  const timed = felt.filter(isDated);
  const scale = timed.length ? timeScale(timed) : STAGE_SCALE;
  const groups = groupedBy(felt, scale.slotOf);
  const shares = scale.slots.map((slot) => mean(groups.get(slot) ?? [], (turn) => turn.negativity));
  const top = Math.ceil(10 * Math.max(0.1, ...shares)) / 10;

  const bars = scale.slots.map((slot, place) => {
    const text = `${scale.unit}: ${scale.name(slot)}`;
    const count = groups.get(slot)?.length ?? 0;
    const onclick = () => {
      setFilter("period", { text, passes: (turn) => scale.slotOf(turn) === slot });
      showView(CONVERSATIONS);
    };
    const title = `${text}, negativity ${percent(shares[place])} in ${counted(count, "message")}`;
    const figure = count > 0 && element("span", {}, percent(shares[place]));
    const bar = element("button", { title, ariaLabel: title, disabled: !count, onclick }, figure);
    return styled(bar, "--share", (shares[place] ?? 0) / top);
  });
  const named = scale.slots.length <= STAGES.length ? scale.slots : [scale.slots[0], scale.slots.at(-1)];
  const axis = element("div", { className: "axis" }, ...named.map((slot) => element("span", {}, scale.name(slot))));
  axis.classList.toggle("each", named === scale.slots);
  return card(
    timed.length ? "Negativity over time" : "Negativity through a conversation",
    note(`The mean of ${whose}s’ messages by ${scale.unit}, on a scale up to ${percent(top)}.`),
    element("div", { className: "chart" }, ...bars),
    axis,
  );
}
