// One question: its gold answers, and for each system its answer, the marked passage and the details.

const NO_SPAN = "no span offered";
const WHOLE_PASSAGE = 900; // characters; a longer passage shows only the neighbourhood of its marks
const REACH = 170;

/** The stretches of a long passage around the marks, cut between words where it has them. */
function excerpts(context, marks, reach) {
  const cut = (at, direction) => {
    if (at <= 0 || at >= context.length) return at <= 0 ? 0 : context.length;
    const blank = direction < 0 ? context.lastIndexOf(" ", at) + 1 : context.indexOf(" ", at);
    if (blank > 0 && Math.abs(blank - at) < 30) return blank;
    return /[\udc00-\udfff]/.test(context[at]) ? at + 1 : at; // never inside an emoji
  };
  const ranges = [];
  for (const { start, end } of marks.length ? marks.toSorted((a, b) => a.start - b.start) : [{ start: 0, end: reach }]) {
    const [from, to] = [cut(start - reach, -1), cut(end + reach, 1)];
    const last = ranges.at(-1);
    if (last && from <= last[1] + 40) last[1] = Math.max(last[1], to);
    else ranges.push([from, to]);
  }
  return ranges;
}

/** A stretch of the passage, cut wherever a mark starts or ends, as marks may overlap. */
function marked(context, marks, [from, to]) {
  const inside = marks.flatMap(({ start, end }) => [start, end]).filter((at) => from < at && at < to);
  const cuts = [...new Set([from, ...inside, to])].sort((a, b) => a - b);
  return cuts.slice(1).map((end, n) => {
    const text = context.slice(cuts[n], end);
    const kinds = new Set(marks.filter((mark) => mark.start < end && mark.end > cuts[n]).map(({ kind }) => kind));
    return kinds.size ? h(["mark", ...kinds].join("."), {}, text) : text;
  });
}

function passage(tables, reading, i, { whole, narrow, expand }) {
  const context = tables.contexts[tables.context[i]];
  const mark = (kind) => ([text, start]) => (start === null ? [] : { kind, start, end: start + text.length });
  const marks = [
    ...tables.golds[i].flatMap(mark("gold")),
    ...reading.system.spans[i].slice(0, 1).flatMap(mark(reading.answers(i) ? "predicted" : "withheld")),
  ];
  const fits = context.length <= (narrow ? WHOLE_PASSAGE / 2 : WHOLE_PASSAGE);
  const ranges = whole || fits ? [[0, context.length]] : excerpts(context, marks, REACH);
  const cutShort = ranges.at(-1)[1] < context.length;
  const hidesText = ranges.length > 1 || ranges[0][0] > 0 || cutShort;
  const gap = (text) => h("span.muted", {}, text);
  return h(
    "p.passage",
    { dir: "auto" },
    ranges.map((range) => [range[0] > 0 && gap(" … ".slice(range === ranges[0])), marked(context, marks, range)]),
    cutShort && gap(" …"),
    (whole || hidesText) &&
      h("button.link", { "data-key": `whole-${i}`, onclick: expand }, whole ? "Show less" : "Whole passage"),
  );
}

function badge(reading, i) {
  const error = reading.error(i);
  const { label, hint } = OUTCOMES[error];
  const f1 = error === 3 && ` · F1 ${Math.round(100 * reading.f1(i))}`;
  return h(`span.badge.type${error}`, { title: hint }, error ? `${OUTCOMES[error].name} · ${label}` : `✓ ${label}`, f1);
}

function verdict(tables, reading, i, options) {
  const { name, spans, margins, members } = reading.system;
  const [best, ...runnersUp] = spans[i];
  const offered = Boolean(best?.[0]);
  const quoted = (kind, [text, start]) => [
    h(`span.${kind}`, { dir: "auto" }, text),
    start === null && h("span.muted", {}, " (not in the passage)"),
  ];
  const detail = (label, chips) => chips.length > 0 && h("div.chips", {}, h("span.label", {}, label), chips);
  return h(
    "div.verdict",
    {},
    h(
      "div.line",
      {},
      h("span.label", { title: name }, options.named ? name : "Answer"),
      h(
        "span.answer",
        {},
        reading.answers(i) ? quoted("predicted", best) : h("i", {}, "abstains"),
        !reading.answers(i) && offered && [h("span.muted", {}, ", withholding "), quoted("withheld", best)],
      ),
      margins && h("span.margin", {}, offered ? `margin ${short(margins[i])}` : NO_SPAN),
      options.named && badge(reading, i),
    ),
    passage(tables, reading, i, options),
    detail(
      "Runners-up",
      runnersUp.map(([text, , score]) => {
        const behind = score !== null && best[2] !== null && signed(score - best[2], (n) => n.toFixed(2));
        return h("span.chip", {}, text, behind && h("small", { title: "Its score less the best span's" }, behind));
      }),
    ),
    detail(
      "Votes",
      members.map(({ name, answers, error }) =>
        h(
          "span.chip.vote",
          { title: OUTCOMES[error[i]].label },
          h(`b.type${error[i]}`, {}, error[i] ? "✗" : "✓"),
          h("small", {}, name),
          answers[i] || h("i", {}, "abstains"),
        ),
      ),
    ),
  );
}

function card(tables, { now, before, other }, i, options) {
  const golds = [...new Set(tables.golds[i].map(([text]) => text))];
  const flipped = now.answers(i) !== before.answers(i);
  const shown = other ? [now, other] : [now];
  return h(
    "article.card",
    { "data-id": tables.ids[i] },
    h(
      "header",
      {},
      h("h3", { dir: "auto" }, tables.questions[i]),
      flipped && h("span.badge.flipped", {}, `Just flipped · was ${OUTCOMES[before.error(i)].name.toLowerCase()}`),
      !other && badge(now, i),
    ),
    h(
      "div.line",
      {},
      h("span.label", {}, "Gold"),
      h(
        "span.golds",
        {},
        golds.length ? golds.map((text) => h("span.gold", { dir: "auto" }, text)) : h("i", {}, "no answer"),
      ),
      h("span.source", {}, [tables.titles[i], tables.ids[i]].filter(Boolean).join(" · ")),
    ),
    h(
      other ? "div.verdicts.pair" : "div.verdicts",
      {},
      shown.map((reading) =>
        verdict(tables, reading, i, { ...options, named: Boolean(other), narrow: options.narrow || Boolean(other) }),
      ),
    ),
  );
}
