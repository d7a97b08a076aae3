// The explorer's controls and layout. `model` is anywidget's, and holds the state that Python sees.

const PAGE_SIZE = 10;
const LONG_NAME = 24; // letters; a menu may cut a longer name
const DEFAULT_VIEW = { other: null, list: "errors", query: "", kind: 0, slice: null, order: "data", page: 0 };

/** What the user has chosen to see. It may come from an address, so whatever doesn't fit is left out. */
function checkedView(given, { systems, slices }) {
  const index = (text, length) => (/^\d+$/.test(text) && Number(text) < length ? Number(text) : null);
  const among = (name, choices) => (Object.hasOwn(choices, name) ? name : null);
  return {
    other: index(given.other, systems.length),
    list: among(given.list, listTests({})) ?? DEFAULT_VIEW.list,
    query: given.query ?? "",
    kind: index(given.kind, slices.length) ?? 0,
    slice: given.slice ?? null,
    order: among(given.order, ORDERS) ?? DEFAULT_VIEW.order,
    page: index(given.page, Infinity) ?? 0,
  };
}

function explorer(model, tables, host) {
  const { systems } = tables;
  const view = checkedView(model.get("_view"), tables);
  const expanded = new Set();
  const widths = { root: 0, chart: 0 }; // kept, as asking for one in mid-draw would lay the page out twice
  let readings, rows;

  const chosen = () => systems.findIndex(({ name }) => name === model.get("model"));
  const reading = (index) => new Reading(tables, systems[index], Number(model.get("_thresholds")[index]));

  function choose(changes) {
    Object.assign(view, { page: 0 }, changes);
    labels.close();
    draw();
    cards.scrollTop = 0;
  }

  // Controls are made once, so that they keep the focus and a drag.
  const menu = (label, options, onchange) =>
    h(
      "select",
      { "aria-label": label, onchange: ({ target }) => onchange(target.value) },
      options.map(([value, text]) => h("option", { value }, text)),
    );
  const numbered = systems.length > 1 && systems.some(({ name }) => name.length > LONG_NAME);
  const names = systems.map(({ name }, index) => [index, numbered ? `${index + 1}. ${name}` : name]);
  const modelMenu = menu("Model", names, (index) => share(model, "model", systems[index].name));
  const otherMenu = menu("Compare with", [["", "nothing"], ...names], (index) =>
    choose(index ? { other: Number(index), list: "disagree" } : { other: null }),
  );
  const kinds = tables.slices.map(({ kind }, index) => [index, kind[0].toUpperCase() + kind.slice(1)]);
  const kindMenu = menu("Slice by", kinds, (index) => {
    sliceSearch.value = "";
    choose({ kind: Number(index), slice: null });
  });
  const orderMenu = menu("Order", Object.entries(ORDERS), (order) => choose({ order }));
  const searchBox = (label, oninput, title) =>
    h("input.search", { type: "search", placeholder: label, "aria-label": label, title, oninput });
  const search = searchBox(
    "Search",
    () => choose({ query: search.value }),
    "Searches ids, titles, questions, answers and passages",
  );
  const sliceSearch = searchBox("Find a slice", draw);
  const button = (text, onclick, label) =>
    h("button.plain", { "aria-label": label, title: label, onclick }, text);
  const previous = button("‹", () => choose({ page: view.page - 1 }), "Previous page");
  const next = button("›", () => choose({ page: view.page + 1 }), "Next page");
  const exports = [
    button("Export Excel", () => download("questions.xlsx", workbook(sheet(tables, readings, rows)))),
    button("Export CSV", () => download("questions.csv", csv(sheet(tables, readings, rows)))),
  ];
  const saveData = button("Download fixed data", () =>
    download(`${tables.data.replace(/(\.[a-z]+)+$/i, "")}-fixed.json`, squadFile(tables)),
  );

  const [compared, scores, tabs, slices] = [
    h("div.compared"),
    h("div.totals"),
    h("div.tabs"),
    h("div.slices"),
  ];
  const [facts, filters, range] = [h("span.muted"), h("div.filters"), h("span.range", { role: "status" })];
  const cards = h("div.cards", { tabindex: 0, role: "region", "aria-label": "Questions" });
  const threshold = thresholdControls((value) =>
    share(model, "_thresholds", model.get("_thresholds").with(chosen(), String(value))),
  );
  const labels = labelBar(model, tables, cards);
  const asker = model.get("_askable").length > 0 && askBox(model);
  const whatIf = h(
    "section.what-if",
    { hidden: "" },
    h("div.line", {}, h("b", {}, "What if"), link("leave", "Close", leaveWhatIf)),
    asker && asker.element,
  );
  const root = h(
    "div.qa-explorer.mathjax_ignore",
    { tabindex: -1, onkeydown: shortcut },
    h(
      "header.top",
      {},
      h("div.title", {}, h("h2", {}, tables.title), facts),
      h("label", {}, h("span.label", {}, "Model"), modelMenu),
      systems.length > 1 && h("label", {}, h("span.label", {}, "Compare with"), otherMenu),
      button("◐", switchTheme, "Light or dark"),
    ),
    compared,
    h("section.overview", {}, threshold.element, scores),
    h("div.toolbar", {}, tabs, search, orderMenu, exports, saveData),
    h(
      "section.browse",
      {},
      h(
        "aside",
        {},
        h("div.heading", {}, kindMenu, h("span.label", {}, "Listed"), h("span.label", {}, "F1")),
        sliceSearch,
        slices,
      ),
      h("div.list", {}, h("div.status", {}, filters, range, previous, next), cards, labels.element),
    ),
    h(
      "footer",
      {},
      h("details.terms", {}, h("summary", {}, "Terms"), termsPanel()),
      h("span.gold", {}, "gold"),
      h("span.predicted", {}, "predicted"),
      h("span.withheld", {}, "best span, withheld"),
      h("span.keys", {}, h("kbd", {}, "/"), " search ", h("kbd", {}, "n"), h("kbd", {}, "p"), " pages"),
    ),
    whatIf,
  );

  function switchTheme() {
    const { colorScheme } = getComputedStyle(root);
    root.style.colorScheme = colorScheme === "dark" ? "light" : "dark";
  }

  function shortcut(event) {
    if (!claimKey(event) || event.target.matches("select, textarea, input:not(.slider)")) return;
    const action = { "/": () => search.focus(), n: () => next.click(), p: () => previous.click() }[event.key];
    if (!action) return;
    event.preventDefault();
    action();
  }

  function expand(i) {
    if (!expanded.delete(i)) expanded.add(i);
    drawCards();
  }

  function ask(i) {
    whatIf.hidden = false;
    asker.ask(tables.questions[i], tables.files[i] ?? passageOf(tables, i).text);
    asker.focus();
    whatIf.scrollIntoView({ block: "center" });
  }

  function leaveWhatIf() {
    whatIf.hidden = true;
    cards.focus();
  }

  function read() {
    applyEdits(tables, model.get("_edits"));
    const last = readings?.now;
    const now = reading(chosen());
    let before = readings?.before;
    if (last?.system !== now.system) {
      before = now;
      if (view.other === chosen()) view.other = last ? systems.indexOf(last.system) : null; // they swap sides
      whatIf.hidden = true; // its answer was another model's
    } else if (last.threshold !== now.threshold && !threshold.isMoving()) before = last;
    if (last && (last.system !== now.system || last.threshold !== now.threshold)) view.page = 0;
    readings = { now, before, other: view.other === null ? null : reading(view.other) };
    if ((view.list === "disagree" && !readings.other) || (view.list === "flipped" && !now.system.margins))
      view.list = "errors";
  }

  function drawControls() {
    const { margins } = readings.now.system;
    const edits = editedQuestions(tables).length;
    const known = [tables.data, counted(tables.ids.length, "question"), tables.rule.name];
    refill(facts, [...known, ...(edits ? [`${counted(edits, "label")} edited`] : [])].join(" · "));
    const show = (control, value) => control.value !== String(value) && (control.value = value);
    show(modelMenu, chosen());
    show(otherMenu, view.other ?? "");
    show(kindMenu, view.kind);
    show(orderMenu, !margins && needsScores(view.order) ? "data" : view.order);
    show(search, view.query);
    for (const option of otherMenu.options) option.disabled = option.value === modelMenu.value;
    for (const option of orderMenu.options) option.disabled = !margins && needsScores(option.value);
    for (const each of exports) each.disabled = !rows.length;
    sliceSearch.hidden = tables.slices[view.kind].labels.length <= FEW_SLICES;
    saveData.hidden = !edits;
  }

  function drawCards() {
    const pages = Math.ceil(rows.length / PAGE_SIZE);
    view.page = Math.max(0, Math.min(view.page, pages - 1));
    const first = view.page * PAGE_SIZE;
    const shown = rows.slice(first, first + PAGE_SIZE);
    range.textContent = rows.length
      ? `${count(first + 1)}–${count(first + shown.length)} of ${count(rows.length)}`
      : "0 questions";
    // Not `disabled`, which would drop the keyboard's focus on the last page.
    previous.setAttribute("aria-disabled", view.page === 0);
    next.setAttribute("aria-disabled", view.page >= pages - 1);
    const options = {
      search: searchFor(readings.now, view.query),
      narrow: widths.root < 700,
      expand,
      fix: (i) => labels.open(i, readings.now.system),
      undo: labels.undo,
      ask: model.get("_askable").includes(model.get("model")) && ask,
    };
    // A step of the slider changes few of the cards, so the others are not even built again.
    const drawn = new Map([...cards.children].map((each) => [each.dataset.key, each]));
    const draft = (i) => {
      const sides = Object.values(readings).map((each) => each && [each.system.name, each.answers(i)]);
      const shows = JSON.stringify([sides, tables.edits[i], view.query, options.narrow, expanded.has(i)]);
      if (drawn.get(String(i))?.dataset.shows === shows) return drawn.get(String(i));
      return filled(
        card(tables, readings, i, { ...options, whole: expanded.has(i) }),
        { "data-shows": shows },
        [],
      );
    };
    refill(cards, rows.length ? shown.map(draft) : emptyList(readings, view, choose));
  }

  function draw() {
    read();
    const selection = select(tables, readings, view, searchFor(readings.now, view.query));
    const lists = listsPanel(readings, view, choose);
    rows = selection.rows;
    drawControls();
    drawCards();
    threshold.draw(readings, widths.chart);
    labels.draw();
    refill(compared, comparedPanel(readings));
    refill(scores, scoresPanel(readings, view, choose));
    refill(tabs, lists.tabs);
    refill(filters, filtersPanel(tables, view, choose), lists.note && h("span.note.muted", {}, lists.note));
    refill(slices, slicesPanel(selection.slices, sliceSearch.value, view, choose));
    share(model, "_view", { ...view });
  }

  function measure() {
    const [before, width] = [widths.chart, threshold.element.clientWidth];
    Object.assign(widths, { root: root.clientWidth, chart: width });
    if (!readings || width !== before) draw();
  }

  host.append(root);
  measure();
  for (const name of ["model", "_thresholds", "_edits"]) model.on(`change:${name}`, draw);
  // A notebook attaches the output later, and may resize it at any time.
  const resizes = new ResizeObserver(measure);
  resizes.observe(threshold.element);
  document.addEventListener("selectionchange", labels.followSelection);
  function remove() {
    resizes.disconnect();
    document.removeEventListener("selectionchange", labels.followSelection);
  }
  return { shortcut, remove };
}

/** The tables of tables.py, with room for what the browser adds to them. */
async function unpacked(gzipped) {
  const stream = new Blob([gzipped]).stream().pipeThrough(new DecompressionStream("gzip"));
  const tables = await new Response(stream).json();
  return { ...tables, original: [...tables.golds], edits: {}, passages: [], cache: {} };
}

async function renderExplorer({ model, el }) {
  const tables = await unpacked(model.get("_tables"));
  // A cell that is run again starts without edits, so it gets them back from the browser.
  share(model, "_edits", { ...remembered(model.get("_digest")), ...model.get("_edits") });
  return explorer(model, tables, el).remove;
}
