// Fixing labels. `edits` holds, by a question's index, each version of its gold answers since the original.

const goldTexts = (golds) => [...new Set(golds.map(([text]) => text))];
const isEdited = ({ golds, original }, i) => golds[i] !== original[i];
const editedQuestions = ({ edits }) => Object.keys(edits).filter((i) => edits[i].length);

function applyEdits(tables, edits) {
  for (const i of Object.keys({ ...tables.edits, ...edits })) {
    const golds = edits[i]?.at(-1) ?? tables.original[i];
    if (golds === tables.golds[i]) continue;
    tables.golds[i] = golds;
    tables.cache = {};
    rescore(tables, i);
  }
  tables.edits = edits;
}

const storageKey = (digest) => `qa-study edits ${digest}`;

/** The edits that this browser keeps for a data set. */
function remembered(digest) {
  try {
    return JSON.parse(localStorage.getItem(storageKey(digest))) ?? {};
  } catch {
    return {}; // storage is switched off, or the page is in a sandbox
  }
}

/** Adds to what is stored, so that two tabs keep each other's edits. Says whether that worked. */
function remember(digest, edits) {
  try {
    localStorage.setItem(storageKey(digest), JSON.stringify({ ...remembered(digest), ...edits }));
    return true;
  } catch {
    return false;
  }
}

/** The same bytes that data/saving.py writes. */
function squadFile(tables) {
  const data = [];
  tables.ids.forEach((id, i) => {
    const [title, context] = [tables.titles[i], tables.contexts[tables.context[i]]];
    if (data.at(-1)?.title !== title) data.push({ title, paragraphs: [] });
    const { paragraphs } = data.at(-1);
    if (paragraphs.at(-1)?.context !== context) paragraphs.push({ context, qas: [] });
    const answers = tables.golds[i].map(([text, answer_start]) => ({ text, answer_start }));
    const { qas } = paragraphs.at(-1);
    qas.push({ id, question: tables.questions[i], file: tables.files[i], answers, is_impossible: !answers.length });
  });
  return `${JSON.stringify({ ...tables.header, language: tables.rule.language, data }, null, 1)}\n`;
}

/** The bar below the list. It holds one question, and a text of its passage that could be a gold answer. */
function labelBar(model, tables, cards) {
  let [index, offer, kept] = [null, null, true];

  function store(i, versions) {
    getSelection().removeAllRanges(); // else the new marks would shift it, and change the offer
    kept = remember(model.get("_digest"), { [i]: versions });
    if (!kept) index ??= i; // so that the warning shows
    share(model, "_edits", { ...model.get("_edits"), [i]: versions });
  }

  const edit = (golds) => store(index, [...(tables.edits[index] ?? []), golds]);
  const undo = (i) => store(i, tables.edits[i].slice(0, -1));
  const element = h("div.fixing", { tabindex: -1, role: "group", "aria-label": "Fix a label", hidden: "" });

  function draw() {
    element.hidden = index === null;
    if (index === null) return;
    const golds = tables.golds[index];
    const isOffer = (gold) => String(gold) === String(offer);
    const text = (selector, words) => h(selector, { dir: direction(words, passageOf(tables, index)) }, words);
    const action = (key, label, possible, act) =>
      h(
        "button.plain",
        { "data-key": key, "aria-disabled": !possible, onclick: () => possible && act() },
        label,
      );
    refill(
      element,
      h(
        "div.about",
        {},
        text("b", tables.questions[index]),
        offer ? text("q", offer[0]) : h("span.muted", {}, "Select the right answer in the passage."),
      ),
      action("replace", "Replace gold", offer && !(golds.length && golds.every(isOffer)), () =>
        edit([offer]),
      ),
      action("add", "Add as gold", offer && !golds.some(isOffer), () =>
        edit([...tables.golds[index], offer]),
      ),
      action("none", "No answer", golds.length > 0, () => edit([])),
      action("undo", "Undo", isEdited(tables, index), () => undo(index)),
      h("button.plain", { "data-key": "close", "aria-label": "Close", onclick: leave }, "×"),
      !kept &&
        h("p.problem", { role: "alert" }, "This browser can't store edits. Download them before you leave."),
    );
  }

  function show(i, gold = null) {
    [index, offer] = [i, gold];
    draw();
  }

  function leave() {
    (cards.querySelector(`[data-key="fix-${index}"]`) ?? cards).focus({ preventScroll: true });
    show(null);
  }

  /** Opens on a system's best span, which is often the answer that the label lacks. */
  function open(i, system) {
    getSelection().removeAllRanges();
    const passage = passageOf(tables, i);
    const [span] = passage.mark("predicted", system.places[i]);
    show(i, span && passage.gold(span.start, span.end));
    element.focus({ preventScroll: true });
    element.scrollIntoView({ block: "nearest" });
  }

  function followSelection() {
    const { i, from, to } = selectedIn(cards) ?? {};
    if (to) show(i, passageOf(tables, i).gold(from, to));
  }

  return { element, draw, open, undo, followSelection, close: () => show(null) };
}
