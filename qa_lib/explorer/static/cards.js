// One question: its gold answers, and for each system its answer, the marked passage and the details.

const WHOLE_PASSAGE = 700; // characters; a longer passage shows only the neighbourhood of its marks
const REACH = 170; // characters on each side of a mark

/** The stretches of a long passage around the marks, cut between words where it has them. */
function excerpts(context, marks) {
  const cut = (at, direction) => {
    if (at <= 0 || at >= context.length) return at <= 0 ? 0 : context.length;
    const blank = direction < 0 ? context.lastIndexOf(" ", at) + 1 : context.indexOf(" ", at);
    if (blank > 0 && Math.abs(blank - at) < 30) return blank;
    return /[\udc00-\udfff]/.test(context[at]) ? at + 1 : at; // never inside an emoji
  };
  const ranges = [];
  const centres = marks.length ? marks.toSorted((a, b) => a.start - b.start) : [{ start: 0, end: REACH }];
  for (const { start, end } of centres) {
    const [from, to] = [cut(start - REACH, -1), cut(end + REACH, 1)];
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
    const kinds = new Set(
      marks.filter((mark) => mark.start < end && mark.end > cuts[n]).map(({ kind }) => kind),
    );
    return kinds.size ? h(["mark", ...kinds].join("."), {}, text) : text;
  });
}

function passage(tables, reading, i, { whole, narrow, expand }) {
  const context = tables.contexts[tables.context[i]];
  const mark =
    (kind) =>
    ([text, start]) =>
      start === null ? [] : { kind, start, end: start + text.length };
  const marks = [
    ...tables.golds[i].flatMap(mark("gold")),
    ...reading.system.spans[i].slice(0, 1).flatMap(mark(reading.answers(i) ? "predicted" : "withheld")),
  ];
  const fits = context.length <= (narrow ? WHOLE_PASSAGE / 2 : WHOLE_PASSAGE);
  const ranges = whole || fits ? [[0, context.length]] : excerpts(context, marks);
  const cutShort = ranges.at(-1)[1] < context.length;
  const hidesText = ranges.length > 1 || ranges[0][0] > 0 || cutShort;
  const gap = (text) => h("span.muted", {}, text);
  return h(
    "p.passage",
    { dir: "auto" },
    ranges.map((range) => [
      range[0] > 0 && gap(range === ranges[0] ? "… " : " … "),
      marked(context, marks, range),
    ]),
    cutShort && gap(" …"),
    (whole || hidesText) &&
      h("button.link", { "data-key": `whole-${i}`, onclick: expand }, whole ? "Show less" : "Whole passage"),
  );
}

function badge(reading, i) {
  const error = reading.error(i);
  const { label, hint } = OUTCOMES[error];
  const f1 = error === 3 && ` · F1 ${Math.round(100 * reading.f1(i))}`;
  return h(
    `span.badge.type${error}`,
    { title: hint },
    error ? `${OUTCOMES[error].name} · ${label}` : `✓ ${label}`,
    f1,
  );
}

/** An ensemble's members, grouped by their answers, the commonest first. */
function votes(members, i) {
  const answers = [...new Set(members.map(({ answers }) => answers[i]))];
  const camps = answers.map((answer) => members.filter(({ answers }) => answers[i] === answer));
  return camps
    .sort((a, b) => b.length - a.length)
    .map((camp) => {
      const [answer, error] = [camp[0].answers[i], camp[0].error[i]];
      return h(
        "span.chip.vote",
        { title: OUTCOMES[error].label },
        h(`b.type${error}`, {}, error ? "✗" : "✓"),
        answer || h("i", {}, "abstain"),
        h("small", {}, camp.map(({ name }) => name).join(", ")),
      );
    });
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
      margins && h("span.margin", {}, offered ? `margin ${short(margins[i])}` : "no span offered"),
      options.named && badge(reading, i),
    ),
    passage(tables, reading, i, options),
    detail(
      "Runners-up",
      runnersUp.map(([text, , score]) => {
        const behind = score !== null && best[2] !== null && signed(score - best[2], short);
        return h(
          "span.chip",
          {},
          text,
          behind && h("small", { title: "Its score less the best span's" }, behind),
        );
      }),
    ),
    detail("Votes", votes(members, i)),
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
      flipped &&
        h("span.badge.flipped", {}, `Just flipped · was ${OUTCOMES[before.error(i)].name.toLowerCase()}`),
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
        verdict(tables, reading, i, {
          ...options,
          named: Boolean(other),
          narrow: options.narrow || Boolean(other),
        }),
      ),
    ),
  );
}
