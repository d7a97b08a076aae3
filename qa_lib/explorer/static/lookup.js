// Look-ups in the tables that tables.py computed. Nothing here scores an answer or touches the page.

/** How many of the first `length` positions pass a test that holds up to some point and never after. */
function bisect(length, holds) {
  let [low, high] = [0, length];
  while (low < high) {
    const middle = (low + high) >> 1;
    if (holds(middle)) low = middle + 1;
    else high = middle;
  }
  return low;
}

/** One system at one threshold. */
class Reading {
  constructor(system, threshold) {
    this.system = system;
    this.threshold = threshold;
    this.row = bisect(system.cuts.length, (row) => system.cuts[row] <= threshold);
  }

  total(figure) {
    return this.system.sweep[figure][this.row];
  }

  errors() {
    return this.total("type1") + this.total("type2") + this.total("type3");
  }

  answers(i) {
    return this.#side(i) === this.system.answering && Boolean(this.system.spans[i][0]?.[0]);
  }

  answer(i) {
    return this.answers(i) ? this.system.spans[i][0][0] : "";
  }

  wording(i) {
    return this.answers(i) ? this.system.wording[i] : 0;
  }

  error(i) {
    return this.#side(i).error[i];
  }

  f1(i) {
    return this.#side(i).f1[i];
  }

  #side(i) {
    const { margins, answering, abstaining } = this.system;
    return (margins ? margins[i] : 0) > this.threshold ? abstaining : answering;
  }
}

/** The lists that can be chosen, each as a test of a question. */
function listTests({ now, before, other }) {
  return {
    errors: (i) => now.error(i) > 0,
    correct: (i) => now.error(i) === 0,
    type1: (i) => now.error(i) === 1,
    type2: (i) => now.error(i) === 2,
    type3: (i) => now.error(i) === 3,
    flipped: (i) => now.error(i) !== before.error(i) || now.answers(i) !== before.answers(i),
    disagree: (i) => Boolean(other) && now.wording(i) !== other.wording(i),
    all: () => true,
  };
}

/** Whether each question holds every word of the query in its id, title, text, passage or answers. */
function searched(tables, system, query) {
  const words = query.toLowerCase().split(/\s+/).filter(Boolean);
  if (!words.length) return null;
  tables.lowerContexts ??= tables.contexts.map((context) => context.toLowerCase());
  system.lowerTexts ??= tables.ids.map((id, i) => {
    const answers = [...tables.golds[i], ...system.spans[i].slice(0, 1)].map(([text]) => text);
    return [id, tables.titles[i], tables.questions[i], ...answers].join("\n").toLowerCase();
  });
  const inContext = words.map((word) => tables.lowerContexts.map((context) => context.includes(word)));
  return system.lowerTexts.map((text, i) =>
    words.every((word, w) => inContext[w][tables.context[i]] || text.includes(word)),
  );
}

const ORDERS = {
  data: "Data order",
  near: "Nearest the threshold",
  low: "Surest of an answer",
  high: "Surest of no answer",
};

/** Every question's index, in one of ORDERS. */
function ordered({ system, threshold }, order) {
  const { margins } = system;
  system.inOrder ??= Int32Array.from(system.spans.keys());
  if (order === "data" || !margins) return system.inOrder;
  const rising = (system.rising ??= system.inOrder.slice().sort((a, b) => margins[a] - margins[b] || a - b));
  if (order === "low") return rising;
  if (order === "high") return rising.slice().reverse();
  // Walk outwards from the threshold, which spares a sort at each step of the slider.
  let above = bisect(rising.length, (at) => margins[rising[at]] <= threshold);
  let below = above - 1;
  const gap = (at) => Math.abs(margins[rising[at]] - threshold);
  const goDown = () => above === rising.length || (below >= 0 && gap(below) <= gap(above));
  return rising.map(() => rising[goDown() ? below-- : above++]);
}

/** The listed questions, and for each slice of the chosen kind its size, its F1 and how many it would list. */
function select(tables, readings, { list, found, kind, slice, order }) {
  const { label, labels } = tables.slices[kind];
  const slices = labels.map((name, index) => ({ name, index, size: 0, listed: 0, f1: 0 }));
  const inList = listTests(readings)[list];
  const rows = [];
  for (const i of ordered(readings.now, order)) {
    const own = slices[label[i]];
    own.size += 1;
    own.f1 += readings.now.f1(i);
    if (!inList(i) || (found && !found[i])) continue;
    own.listed += 1;
    if (slice === null || slice === label[i]) rows.push(i);
  }
  for (const each of slices) each.f1 *= 100 / each.size;
  return { rows, slices };
}

/** Of the questions that pass `test`: how many, and how many only `first` or only `second` gets right. */
function tally(test, first, second) {
  const sums = { size: 0, first: 0, second: 0 };
  for (let i = 0; i < first.system.spans.length; i++) {
    if (!test(i)) continue;
    sums.size += 1;
    if (!first.error(i) && second.error(i)) sums.first += 1;
    if (first.error(i) && !second.error(i)) sums.second += 1;
  }
  return sums;
}
