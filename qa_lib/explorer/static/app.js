// The controls and their state. `model` is anywidget's, and holds what Python sees: the model and thresholds.

const PAGE_SIZE = 10;

function explorer(model, tables) {
  const { systems } = tables;
  const view = { other: null, list: "errors", query: "", kind: 0, slice: null, order: "data", page: 0 };
  const expanded = new Set();
  let readings, rows, found, foundFor;
  let dragging = false;

  const chosen = () => systems.findIndex(({ name }) => name === model.get("model"));
  const reading = (index) => new Reading(systems[index], Number(model.get("_thresholds")[index]));

  function share(name, value) {
    model.set(name, value);
    model.save_changes();
  }

  function setThreshold(threshold) {
    share("_thresholds", model.get("_thresholds").with(chosen(), String(threshold)));
  }

  function choose(changes) {
    Object.assign(view, { page: 0 }, changes);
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
  const names = systems.map(({ name }, index) => [index, name]);
  const modelMenu = menu("Model", names, (index) => share("model", systems[index].name));
  const otherMenu = menu("Compare with", [["", "nothing"], ...names], (index) =>
    choose(index ? { other: Number(index), list: "disagree" } : { other: null }),
  );
  const kinds = tables.slices.map(({ kind }, index) => [index, kind[0].toUpperCase() + kind.slice(1)]);
  const kindMenu = menu("Slice by", kinds, (index) => choose({ kind: Number(index), slice: null }));
  const orderMenu = menu("Order", Object.entries(ORDERS), (order) => choose({ order }));
  const slider = h("input.slider", {
    type: "range",
    "aria-label": "No-answer threshold",
    oninput: () => {
      setThreshold(positions(readings.now.system)[slider.value]);
      dragging = true;
    },
    onchange: () => (dragging = false),
    onpointerup: () => (dragging = false),
    onblur: () => (dragging = false),
  });
  const typed = h("input.typed", {
    "aria-label": "Threshold",
    onchange: () => {
      const value = Number(
        typed.value
          .replace("−", "-")
          .replace(/∞|inf(inity)?/i, "Infinity")
          .trim() || NaN,
      );
      if (!Number.isNaN(value)) setThreshold(value);
      draw();
    },
  });
  const toTuned = h("button.plain", { onclick: () => setThreshold(Number(readings.now.system.tuned)) });
  const search = h("input.search", {
    type: "search",
    placeholder: "Search",
    title: "Searches ids, titles, questions, answers and passages",
    "aria-label": "Search",
    oninput: () => choose({ query: search.value }),
  });
  const turn = (label, text, pages) =>
    h("button.plain", { "aria-label": label, onclick: () => choose({ page: view.page + pages }) }, text);
  const [previous, next] = [turn("Previous page", "‹", -1), turn("Next page", "›", 1)];
  const save = h(
    "button.plain",
    { onclick: () => download("questions.csv", csv(tables, readings, rows)) },
    "Export CSV",
  );
  const theme = h(
    "button.plain.theme",
    { "aria-label": "Light or dark", title: "Light or dark", onclick: switchTheme },
    "◐",
  );

  const chart = h("div.chart", { onpointerdown: dragOnChart });
  const [scores, tabs, slices] = [h("div.totals"), h("div.tabs"), h("div.slices")];
  const [filters, range] = [h("div.filters"), h("span.range", { role: "status" })];
  const cards = h("div.cards", { tabindex: 0, role: "region", "aria-label": "Questions" });
  const root = h(
    "div.qa-explorer.mathjax_ignore",
    { tabindex: -1, onkeydown: shortcut },
    h(
      "header.top",
      {},
      h(
        "div.title",
        {},
        h("h2", {}, tables.title),
        h("span.muted", {}, `${tables.data} · ${counted(tables.ids.length, "question")} · ${tables.rule}`),
      ),
      h("label", {}, h("span.label", {}, "Model"), modelMenu),
      systems.length > 1 && h("label", {}, h("span.label", {}, "Compare with"), otherMenu),
      theme,
    ),
    h(
      "section.overview",
      {},
      h(
        "div.tradeoff",
        {},
        h("div.line", {}, h("label", {}, h("b", {}, "No-answer threshold"), typed), toTuned),
        chart,
        slider,
        h("div.ends", {}, h("span", {}, "← abstains more"), h("span", {}, "answers more →")),
      ),
      scores,
    ),
    h("div.toolbar", {}, tabs, search, orderMenu, save),
    h(
      "section.browse",
      {},
      h(
        "aside",
        {},
        h("div.heading", {}, kindMenu, h("span.label", {}, "Listed"), h("span.label", {}, "F1")),
        slices,
      ),
      h(
        "div.list",
        {},
        h("div.status", {}, filters, range, previous, next),
        cards,
        h(
          "footer",
          {},
          h("span.gold", {}, "gold"),
          h("span.predicted", {}, "predicted"),
          h("span.withheld", {}, "best span, withheld"),
          h("span.keys", {}, h("kbd", {}, "/"), " search ", h("kbd", {}, "n"), h("kbd", {}, "p"), " pages"),
        ),
      ),
    ),
  );

  function switchTheme() {
    const { colorScheme } = getComputedStyle(root);
    root.style.colorScheme = colorScheme === "dark" ? "light" : "dark";
  }

  function shortcut(event) {
    const forNotebook = event.key === "Escape" || (event.shiftKey && event.key === "Enter");
    if (forNotebook || event.ctrlKey || event.metaKey || event.altKey) return;
    event.stopPropagation(); // else JupyterLab takes Enter and the arrows, and "dd" deletes the cell
    if (event.target.matches("select, input:not(.slider)")) return;
    const action = { "/": () => search.focus(), n: () => next.click(), p: () => previous.click() }[event.key];
    if (!action) return;
    event.preventDefault();
    action();
  }

  function dragOnChart(event) {
    if (slider.disabled || event.button) return;
    const move = ({ clientX }) => {
      const { left, width } = chart.getBoundingClientRect();
      slider.value = Math.round(
        (slider.max * (clientX - left - PLOT.left)) / (width - PLOT.left - PLOT.right),
      );
      slider.dispatchEvent(new Event("input"));
    };
    event.preventDefault();
    slider.focus({ preventScroll: true });
    chart.setPointerCapture(event.pointerId);
    chart.onpointermove = move;
    chart.onlostpointercapture = () => ([chart.onpointermove, dragging] = [null, false]);
    move(event);
  }

  function read() {
    const last = readings?.now;
    const now = reading(chosen());
    // "Just flipped" looks back to where the last drag, key press or assignment began.
    let before = readings?.before;
    if (last?.system !== now.system) {
      before = now;
      if (view.other === chosen()) view.other = systems.indexOf(last.system); // the two swap sides
    } else if (last.threshold !== now.threshold && !dragging) before = last;
    if (last?.system !== now.system || last.threshold !== now.threshold) view.page = 0;
    readings = { now, before, other: view.other === null ? null : reading(view.other) };
    if ((view.list === "disagree" && !readings.other) || (view.list === "flipped" && !now.system.margins))
      view.list = "errors";
    if (foundFor !== `${chosen()} ${view.query}`) found = searched(tables, now.system, view.query);
    foundFor = `${chosen()} ${view.query}`;
  }

  function drawThreshold() {
    const { system, threshold } = readings.now;
    slider.disabled = typed.disabled = orderMenu.disabled = toTuned.hidden = !system.margins;
    typed.value = system.margins ? short(threshold) : "";
    if (!system.margins) {
      refill(chart, h("p.empty", {}, "These predictions have no scores, so there is no threshold to move."));
      return;
    }
    slider.max = system.stops.length + 1;
    slider.value = nearestPosition(system, threshold);
    slider.setAttribute("aria-valuetext", typed.value);
    toTuned.textContent = `Go to ${system.tunedHere ? "best F1" : "tuned"} (${short(Number(system.tuned))})`;
    refill(chart, plot(readings, chart.clientWidth || 600));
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
    save.disabled = !rows.length;
    const narrow = root.clientWidth < 700;
    const draft = (i) => {
      const expand = () => {
        if (!expanded.delete(i)) expanded.add(i);
        drawCards();
      };
      return card(tables, readings, i, { whole: expanded.has(i), narrow, expand });
    };
    refill(cards, rows.length ? shown.map(draft) : emptyList(readings, view, choose));
  }

  function draw() {
    read();
    modelMenu.value = chosen();
    otherMenu.value = view.other ?? "";
    for (const option of otherMenu.options) option.disabled = option.value === modelMenu.value;
    orderMenu.value = readings.now.system.margins ? view.order : "data";
    if (search.value !== view.query) search.value = view.query;
    const selection = select(tables, readings, { ...view, found });
    const lists = listsPanel(readings, view, choose);
    rows = selection.rows;
    drawThreshold();
    drawCards();
    refill(scores, scoresPanel(readings, view, choose));
    refill(tabs, lists.tabs);
    refill(filters, filtersPanel(tables, view, choose), lists.note && h("span.note.muted", {}, lists.note));
    refill(slices, slicesPanel(selection.slices, view, choose));
  }

  return { root, chart, draw };
}

async function render({ model, el }) {
  const unzipped = new Blob([model.get("_tables")]).stream().pipeThrough(new DecompressionStream("gzip"));
  const { root, chart, draw } = explorer(model, await new Response(unzipped).json());
  el.append(root);
  draw();
  model.on("change:model", draw);
  model.on("change:_thresholds", draw);
  // A notebook attaches the output later, and may resize it at any time.
  const resizes = new ResizeObserver(() => chart.clientWidth && draw());
  resizes.observe(chart);
  return () => resizes.disconnect();
}

/** The saved page runs the same `render`, with a plain object in the kernel's place. */
function renderOffline(state) {
  const bytes = atob(document.getElementById("tables").textContent);
  state._tables = new Uint8Array(bytes.length).map((_, at) => bytes.charCodeAt(at));
  const listeners = {};
  const model = {
    get: (name) => state[name],
    set(name, value) {
      state[name] = value;
      listeners[`change:${name}`]();
    },
    on: (event, listener) => (listeners[event] = listener),
    save_changes() {},
  };
  render({ model, el: document.body });
}

export default { render };
