// The ask box. Python replies to `_asked` in `_reply`, with the same turn.

/** A row for each token of the question, and a column for each token of the passage. */
function attentionMap({ missing, question, context, weights, centre, tokens }, dir) {
  if (missing) return h("p.muted", {}, missing);
  const cell = (weight, row, column) =>
    h("td", { style: `--weight: ${weight}`, title: `${context[column]} → ${question[row]}: ${weight}` });
  const heading = (token, n) => h(n === centre ? "th.centre" : "th", { scope: "col" }, h("span", {}, token));
  const line = (token, row) =>
    h(
      "tr",
      {},
      h("th", { scope: "row" }, token),
      weights[row].map((weight, column) => cell(weight, row, column)),
    );
  return [
    h(
      "p.muted",
      {},
      "Attention: each column shows where one token of the passage looks in the question.",
      tokens > context.length && ` These are ${count(context.length)} of its ${count(tokens)} tokens.`,
    ),
    h(
      "div.attention",
      { dir, tabindex: 0, role: "region", "aria-label": "Attention map" },
      h("table", {}, question.map(line), h("tr", {}, h("th", { scope: "row" }), context.map(heading))),
    ),
  ];
}

function askBox(model) {
  const field = (tag, placeholder, more) =>
    h(tag, { placeholder, "aria-label": placeholder, oninput: drawDirections, ...more });
  const folder = model.get("_folder"); // of documents, if those are asked
  const contextField = folder
    ? field("textarea", `Name one file of ${folder}, or search them all`, { rows: 1 })
    : field("textarea", "Paste a passage", { rows: 6 });
  const questionField = field("input", "Ask a question", {
    onkeydown: (event) => event.key === "Enter" && !event.shiftKey && !event.isComposing && submit(),
  });
  const result = h("div.result", { "aria-live": "polite" });

  function ask(question, context) {
    share(model, "_asked", { question, context, turn: (model.get("_asked").turn ?? 0) + 1 });
  }

  function submit() {
    ask(questionField.value, contextField.value);
  }

  function drawDirections() {
    contextField.dir = direction(contextField.value);
    questionField.dir = direction(questionField.value, { direction: contextField.dir });
  }

  function drawFields() {
    const { question = "", context = "" } = model.get("_asked");
    [questionField.value, contextField.value] = [question, context];
    drawDirections();
    drawResult();
  }

  function drawResult() {
    const [{ question, context, turn }, reply] = [model.get("_asked"), model.get("_reply")];
    if (!question?.trim() || !(folder || context.trim()))
      return refill(result, h("i", {}, `${folder ? "Type" : "Paste a passage, type"} a question and press Enter.`));
    if (reply.turn !== turn) return refill(result, h("i", {}, "Reading…"));
    if (reply.failure) return refill(result, h("p", {}, h("b", {}, "The reader failed: "), reply.failure));
    const passage = new Passage(reply.passage ?? context);
    const marks = passage.mark("predicted", reply.place);
    const ranges = passage.text.length <= WHOLE_PASSAGE ? passage.whole : excerpts(passage.text, marks);
    refill(
      result,
      h(
        "div.line",
        {},
        h("b", { dir: direction(reply.text, passage) }, reply.text || "No answer: the reader abstains."),
        h("span.margin", {}, reply.details),
      ),
      reply.source && h("div.line.file", {}, h("span.label", {}, "Source"), h("bdi", {}, reply.source)),
      passage.text && h("p.passage", { dir: passage.direction }, stretches(passage.text, ranges, marks)),
      reply.attention && attentionMap(reply.attention, passage.direction),
    );
    showAnswerInMap();
  }

  function showAnswerInMap() {
    const [map, centre] = [result.querySelector(".attention"), result.querySelector(".centre")];
    if (centre)
      map.scrollLeft +=
        centre.getBoundingClientRect().x - map.getBoundingClientRect().x - map.clientWidth / 2;
  }

  const element = h(
    "div.asking",
    {},
    contextField,
    h("div.line", {}, questionField, h("button.plain", { onclick: submit }, "Ask")),
    result,
  );
  new ResizeObserver(showAnswerInMap).observe(result); // a notebook attaches the output later
  model.on("change:_asked", drawFields);
  model.on("change:_reply", drawResult);
  drawFields();
  return { element, ask, focus: () => questionField.focus() };
}

function renderAskBox({ model, el }) {
  el.append(h("div.qa-explorer.mathjax_ignore", { onkeydown: claimKey }, askBox(model).element));
}
