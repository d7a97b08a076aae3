// The parts that are drawn afresh at each change. `view` is what the user chose, and `choose` changes it.

const SCORES = [
  ["f1", "F1", "How far the words of an answer overlap with a gold answer's, in percent"],
  ["exact", "EM", "The share of questions with an exact match, or a right abstention"],
  ["avna", "AvNA", "The share of questions where answering or abstaining was the right call"],
  ["answered", "Answered", "The share of questions that got an answer"],
];
const MOST_SLICES = 100;
const FEW_SLICES = 12; // more get a search box

function scoresPanel({ now, other }, view, choose) {
  const percent = (number) => number.toFixed(1);
  const versus = (figure, write) =>
    other && h("small.versus", { title: other.system.name }, `vs ${write(other.total(figure))}`);
  const errors = now.errors();
  return [
    h(
      "div.scores",
      {},
      SCORES.map(([figure, label, title]) =>
        h(
          "div",
          { title },
          h("span.label", {}, label),
          h("b", { "data-figure": figure }, percent(now.total(figure)), figure === "answered" && "%"),
          versus(figure, percent),
        ),
      ),
    ),
    [1, 2, 3].map((type) => {
      const [list, { name, label, hint }] = [`type${type}`, OUTCOMES[type]];
      const bar = h("span.bar");
      bar.style.width = `${(100 * now.total(list)) / (errors || 1)}%`;
      return toggle(
        `button.error.${list}`,
        list,
        view.list === list,
        () => choose({ list: view.list === list ? "errors" : list }),
        h("span.what", {}, h("b", {}, `${name} · ${label}`), h("small", {}, hint)),
        h("span.many", {}, h("b", { "data-figure": list }, count(now.total(list))), versus(list, count)),
        bar,
      );
    }),
  ];
}

/** The names in full, where a menu may have cut one or two are compared, each with its threshold. */
function comparedPanel({ now, other }) {
  const side = (label, { system, threshold }) =>
    h(
      "p",
      {},
      h("span.label", {}, label),
      h("b", {}, system.name),
      h("span.muted", {}, system.margins ? `threshold ${exact(threshold)}` : "no scores"),
    );
  return (other || now.system.name.length > LONG_NAME) && [side("Model", now), other && side("vs", other)];
}

/** The terms of the page, for whoever is sent it. */
function termsPanel() {
  const terms = [
    ["Gold", "A right answer, according to the data. Select text in a passage to correct it"],
    ["Span", "A stretch of the passage. A model answers with its best span, or abstains"],
    ["Margin", "A model's score for “no answer”, less the score of its best span"],
    ["Threshold", "A model abstains where its margin is above this number"],
    ...SCORES.map(([, label, meaning]) => [label, meaning]),
    ["Slice", "The questions that share a question word, a length or an article"],
    ["Just flipped", "The questions that the last move of the threshold changed"],
    ["Runners-up", "The next best spans, each with its score less the best span's"],
  ];
  return h(
    "dl",
    {},
    terms.map(([term, meaning]) => [h("dt", {}, term), h("dd", {}, `${meaning}.`)]),
  );
}

/** The tabs of the lists, and a sentence on the chosen one. */
function listsPanel(readings, view, choose) {
  const { now, before, other } = readings;
  const tests = listTests(readings);
  const size = now.system.spans.length;
  const errors = now.errors();
  const flips = tally(between(now, before), tests.flipped, now, before);
  const disputes = other && tally(ordered(now, "data"), tests.disagree, now, other);
  const edits = editedQuestions(now.tables).length;
  const open = view.list.startsWith("type") ? "errors" : view.list;
  const tab = (list, label, number) =>
    toggle("button.tab", list, open === list, () => choose({ list }), label, h("small", {}, count(number)));
  const tabs = [
    tab("errors", "Errors", errors),
    tab("correct", "Correct", size - errors),
    now.system.margins && tab("flipped", "Just flipped", flips.size),
    other && tab("disagree", "Disagree", disputes.size),
    (edits > 0 || open === "edited") && tab("edited", "Edited", edits),
    tab("all", "All", size),
  ];
  let note = {
    errors: "No exact match. Click an error type or a slice to narrow the list.",
    correct: "An exact match, or a right abstention.",
    edited: "Every score uses these labels. Your original file stays as it is.",
  }[view.list];
  if (view.list === "flipped" && flips.size) {
    const move = `From ${exact(before.threshold)} to ${exact(now.threshold)}`;
    note = `${move}: ${count(flips.first)} fixed, ${count(flips.second)} broken.`;
  } else if (view.list === "disagree") {
    note = `Only ${now.system.name} is right on ${count(disputes.first)}, `;
    note += `only ${other.system.name} on ${count(disputes.second)}.`;
  }
  if (view.order === "suspect" && ["errors", "all"].includes(view.list))
    note = "First come the questions where the models are surest of another answer than the gold.";
  // The sentence speaks of the whole list, so it would mislead beside a part of it.
  return { tabs, note: view.slice === null && !view.query.trim() ? note : null };
}

function slicesPanel(all, query, view, choose) {
  const words = wordsOf(query);
  const slices = all.filter(({ name, size }) => size && words.every((word) => folded(name).includes(word)));
  // Lengths read best in their own order, and names by size.
  const numeric = slices.filter(({ name }) => /^\W*\d/.test(name)).length > slices.length / 2;
  const firstNumber = ({ name }) => Number(name.replaceAll(",", "").match(/\d+/)?.[0] ?? -1);
  const largest = slices.toSorted((a, b) => b.size - a.size).slice(0, MOST_SLICES);
  if (numeric) largest.sort((a, b) => firstNumber(a) - firstNumber(b));
  return [
    largest.map(({ name, index, size, listed, f1 }) => {
      const bar = h("span.bar");
      bar.style.width = `${f1}%`;
      return toggle(
        "button.slice",
        `slice-${index}`,
        view.slice === name,
        () => choose({ slice: view.slice === name ? null : name }),
        h("span.name", { title: `${name}: ${counted(size, "question")}` }, name || "(none)"),
        h("span.listed", {}, count(listed)),
        h("span.f1", {}, f1.toFixed(1)),
        bar,
      );
    }),
    slices.length > MOST_SLICES &&
      h("p.muted", {}, `The ${MOST_SLICES} largest of ${count(slices.length)}. Find the others by name.`),
    !slices.length && h("p.muted", {}, "No slice has this name."),
  ];
}

/** What narrows the list, each with a way to remove it. */
function filtersPanel(tables, view, choose) {
  const filter = (key, label, change) =>
    h(
      "button.chip.filter",
      { "data-key": key, title: "Remove this filter", onclick: () => choose(change) },
      label,
      " ×",
    );
  const { kind } = tables.slices[view.kind];
  const type = OUTCOMES[view.list.match(/^type(\d)/)?.[1]];
  return [
    type && filter("type", `${type.name} · ${type.label}`, { list: "errors" }),
    view.slice !== null && filter("slice", `${kind}: ${view.slice}`, { slice: null }),
  ];
}

function emptyList({ now, before }, view, choose) {
  const filtered = view.query.trim() || view.slice !== null;
  if (view.list === "flipped" && now.threshold === before.threshold) {
    return h("p.empty", {}, "Move the slider, and the questions whose answer changes will appear here.");
  }
  return h(
    "p.empty",
    {},
    filtered ? "No question matches these filters." : "No question is in this list.",
    link("clear", filtered ? "Clear the filters" : "Show all", () =>
      choose({ query: "", slice: null, list: filtered ? view.list : "all" }),
    ),
  );
}
