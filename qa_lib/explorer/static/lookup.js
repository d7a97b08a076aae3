// Look-ups in the tables that tables.py computed. Nothing here touches the page.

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

const marginOf = ({ margins }, i) => (margins ? margins[i] : 0);

/** Every question's index, by rising margin. */
function rising(system) {
  system.rising ??= Int32Array.from(system.spans.keys()).sort(
    (a, b) => marginOf(system, a) - marginOf(system, b) || a - b,
  );
  return system.rising;
}

/** Each score in percent and each error count, when the 0, 1, 2… questions with the lowest margins are answered. */
function sweep({ golds }, system) {
  const order = rising(system);
  const offers = (side, i) => side === system.answering && Boolean(system.spans[i][0]?.[0]);
  const figures = {
    f1: (side, i) => side.f1[i],
    exact: (side, i) => side.error[i] === 0,
    avna: (side, i) => offers(side, i) === golds[i].length > 0,
    answered: offers,
    type1: (side, i) => side.error[i] === 1,
    type2: (side, i) => side.error[i] === 2,
    type3: (side, i) => side.error[i] === 3,
  };
  const running = (name, share) => {
    const sums = new Float64Array(order.length + 1);
    for (const i of order) sums[0] += share(system.abstaining, i);
    order.forEach(
      (i, n) => (sums[n + 1] = sums[n] + share(system.answering, i) - share(system.abstaining, i)),
    );
    return name.startsWith("type") ? sums : sums.map((sum) => (100 * Math.abs(sum)) / order.length);
  };
  return Object.fromEntries(Object.entries(figures).map(([name, share]) => [name, running(name, share)]));
}

/** The lowest threshold with the best F1, as `tune_threshold` finds it. */
function bestThreshold({ system, sums }) {
  let [best, threshold] = [sums.f1[0], -Infinity];
  rising(system).forEach((i, n, order) => {
    const tied = system.margins[i] === system.margins[order[n + 1]]; // those move together
    if (!tied && sums.f1[n + 1] > best + 1e-9) [best, threshold] = [sums.f1[n + 1], system.margins[i]];
  });
  return threshold;
}

/** One system at one threshold. `tables.cache` holds whatever an edit of a label would change. */
class Reading {
  constructor(tables, system, threshold) {
    const order = rising(system);
    Object.assign(this, { tables, system, threshold });
    this.row = bisect(order.length, (n) => marginOf(system, order[n]) <= threshold);
  }

  at(threshold) {
    return new Reading(this.tables, this.system, threshold);
  }

  get cache() {
    return (this.tables.cache[this.tables.systems.indexOf(this.system)] ??= {});
  }

  get sums() {
    return (this.cache.sums ??= sweep(this.tables, this.system));
  }

  get tuned() {
    return (this.cache.tuned ??= this.system.tuned ? Number(this.system.tuned) : bestThreshold(this));
  }

  total(figure) {
    return this.sums[figure][this.row];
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
    return this.#side(i) === this.system.answering ? this.system.wording[i] : 0;
  }

  error(i) {
    return this.#side(i).error[i];
  }

  f1(i) {
    return this.#side(i).f1[i];
  }

  #side(i) {
    return marginOf(this.system, i) > this.threshold ? this.system.abstaining : this.system.answering;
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
    edited: (i) => isEdited(now.tables, i),
    all: () => true,
  };
}

/**
 * Every question's index, the likeliest label errors first. Each system counts for how sure it is at its own
 * threshold. Those that agree on an answer accuse the label by how far off they are; those that are right clear it.
 */
function suspects(tables) {
  const size = tables.ids.length;
  const witnesses = tables.systems.map((system) => {
    const reading = new Reading(tables, system, Number(system.own));
    const { row } = reading;
    const sure = new Float64Array(size).fill(0.5); // by rank, as margins have no common scale
    if (system.margins)
      rising(system).forEach((i, n) => (sure[i] = n < row ? 1 - n / row : (n + 1 - row) / (size - row)));
    return { reading, sure };
  });
  const suspicion = tables.ids.map((_, i) => {
    const camps = new Map();
    let support = 0;
    for (const { reading, sure } of witnesses) {
      const wording = reading.wording(i);
      camps.set(wording, (camps.get(wording) ?? 0) + sure[i] * (1 - reading.f1(i)));
      support += sure[i] * reading.f1(i);
    }
    return Math.max(...camps.values()) - support;
  });
  return Int32Array.from(suspicion.keys()).sort((a, b) => suspicion[b] - suspicion[a] || a - b);
}

const ORDERS = {
  data: "Data order",
  near: "Nearest the threshold",
  low: "Surest of an answer",
  high: "Surest of no answer",
  suspect: "Likely label errors",
};
const needsScores = (order) => ["near", "low", "high"].includes(order);

/** Every question's index, in one of ORDERS. */
function ordered({ tables, system, threshold, row }, order) {
  const { margins } = system;
  if (order === "suspect") return (tables.cache.suspects ??= suspects(tables));
  if (order === "data" || !margins) return (tables.inOrder ??= Int32Array.from(tables.ids.keys()));
  const up = rising(system);
  if (order === "low") return up;
  if (order === "high") return up.toReversed();
  // Walk outwards from the threshold, which spares a sort at each step of the slider.
  let [below, above] = [row - 1, row];
  const gap = (at) => Math.abs(margins[up[at]] - threshold);
  const goDown = () => above === up.length || (below >= 0 && gap(below) <= gap(above));
  return up.map(() => up[goDown() ? below-- : above++]);
}

/** The listed questions, and for each slice of the chosen kind its size, its F1 and how many it would list. */
function select(tables, readings, { list, kind, slice, order }, { found }) {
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
    if (slice === null || slice === own.name) rows.push(i);
  }
  for (const each of slices) each.f1 *= 100 / each.size;
  return { rows, slices };
}

/** The only questions that a move between two thresholds can flip. */
const between = (one, other) =>
  rising(one.system).subarray(Math.min(one.row, other.row), Math.max(one.row, other.row));

/** Of those `questions` that pass `test`: how many, and how many only `first` or only `second` gets right. */
function tally(questions, test, first, second) {
  const sums = { size: 0, first: 0, second: 0 };
  for (let n = 0; n < questions.length; n++) {
    const i = questions[n];
    if (!test(i)) continue;
    sums.size += 1;
    if (!first.error(i) && second.error(i)) sums.first += 1;
    if (first.error(i) && !second.error(i)) sums.second += 1;
  }
  return sums;
}
