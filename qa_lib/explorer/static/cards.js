// One question: its gold answers, and for each system its answer, the marked passage and the details.

const WHOLE_PASSAGE = 700; // characters; a longer passage shows only the neighbourhood of its marks

function cardPassage(tables, reading, i, { search, whole, narrow, expand }) {
  const passage = passageOf(tables, i);
  const place = reading.system.places[i];
  const marks = [
    ...tables.golds[i].flatMap(([text, start]) => passage.markText("gold", text, start)),
    ...passage.mark(reading.answers(i) ? "predicted" : "withheld", place),
  ];
  const fits = passage.text.length <= (narrow ? WHOLE_PASSAGE / 2 : WHOLE_PASSAGE);
  const ranges =
    whole || fits ? passage.whole : excerpts(passage.text, [...marks, ...search.firstIn(passage)]);
  const hidesText = String(ranges) !== String(passage.whole);
  return h(
    "p.passage",
    { dir: passage.direction },
    stretches(passage.text, ranges, marks, search.words),
    (whole || hidesText) && link(`whole-${i}`, whole ? "Show less" : "Whole passage", () => expand(i)),
  );
}

/** For documents: the file of the best span, its passage if the gold answer is in another, and what was read. */
function searchReport(reading, i, { search }) {
  const { sources, elsewhere, read } = reading.system;
  const missed = read[i] !== null && reading.error(i) > 0;
  const [text, place] = elsewhere[i] ?? [];
  const passage = text && new Passage(text);
  const marks = passage?.mark(reading.answers(i) ? "predicted" : "withheld", place);
  return [
    h(
      "div.line.file",
      {},
      h("span.label", {}, "Source"),
      sources[i] ? h("bdi", {}, sources[i]) : h("i", {}, "no passage shares a word with the question"),
      missed && h("span.muted", {}, `The right text was ${read[i] ? "read and missed" : "never read"}.`),
    ),
    // Not `stretches`, whose selected text would be offered as a gold answer in the other file.
    passage &&
      excerpts(text, marks).map(([from, to]) => {
        const own = marks.map(({ kind, start, end }) => ({ kind, start: start - from, end: end - from }));
        const part = text.slice(from, to);
        const shown = marked(part, [...own, ...matches(part, search.words)]);
        return h("p.passage", { dir: passage.direction }, "… ", shown, " …");
      }),
  ];
}

/** A short text of question `i`, in its own direction and with the search's words marked. */
function written(selector, tables, i, text, { words }) {
  return h(selector, { dir: direction(text, passageOf(tables, i)) }, marked(text, matches(text, words)));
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
        answer ? h("bdi", {}, answer) : h("i", {}, "abstain"),
        h("small", {}, camp.map(({ name }) => name).join(", ")),
      );
    });
}

function verdict(tables, reading, i, options) {
  const { name, spans, places, margins, members, sources, elsewhere } = reading.system;
  const [best, ...runnersUp] = spans[i];
  const offered = Boolean(best?.[0]);
  const quoted = (kind, [text]) => [
    written(`span.${kind}`, tables, i, text, options.search),
    !places[i] && !elsewhere?.[i] && h("span.muted", {}, " (not in the passage)"),
  ];
  const detail = (label, chips) => chips.length > 0 && h("div.chips", {}, h("span.label", {}, label), chips);
  return h(
    "div.verdict",
    {},
    h(
      "div.line",
      {},
      h("span.label", {}, options.named ? name : "Answer"),
      h(
        "span.answer",
        {},
        reading.answers(i) ? quoted("predicted", best) : h("i", {}, "abstains"),
        !reading.answers(i) && offered && [h("span.muted", {}, ", withholding "), quoted("withheld", best)],
      ),
      margins &&
        h(
          "span.margin",
          { title: exact(margins[i]) },
          offered ? `margin ${short(margins[i])}` : "no span offered",
        ),
      options.named && badge(reading, i),
    ),
    sources && searchReport(reading, i, options),
    elsewhere?.[i] && h("div.line", {}, h("span.label", {}, "Gold in"), h("bdi", {}, tables.titles[i])),
    cardPassage(tables, reading, i, options),
    detail(
      "Runners-up",
      runnersUp.map(([text, score]) => {
        const behind = score !== null && best[1] !== null && signed(score - best[1], short);
        return h(
          "span.chip",
          {},
          h("bdi", {}, text),
          behind && h("small", { title: "Its score less the best span's" }, behind),
        );
      }),
    ),
    detail("Votes", votes(members, i)),
  );
}

function card(tables, { now, before, other }, i, options) {
  const golds = (selector, answers) =>
    answers.length
      ? goldTexts(answers).map((text) => written(selector, tables, i, text, options.search))
      : h("i", {}, "no answer");
  const source = [tables.titles[i], tables.ids[i]].filter(Boolean).join(" · ");
  const flipped = now.answers(i) !== before.answers(i);
  const shown = other ? [now, other] : [now];
  return h(
    "article.card",
    { "data-id": tables.ids[i], "data-key": i },
    h(
      "header",
      {},
      written("h3", tables, i, tables.questions[i], options.search),
      flipped &&
        h("span.badge.flipped", {}, `Just flipped · was ${OUTCOMES[before.error(i)].name.toLowerCase()}`),
      !other && badge(now, i),
    ),
    h(
      "div.line",
      {},
      h("span.label", {}, "Gold"),
      h("span.golds", {}, golds("span.gold", tables.golds[i])),
      h("span.source", {}, marked(source, matches(source, options.search.words))),
      h(
        "span.actions",
        {},
        link(`fix-${i}`, "Fix label", () => options.fix(i)),
        options.ask && link(`ask-${i}`, "What if", () => options.ask(i)),
      ),
    ),
    isEdited(tables, i) &&
      h(
        "div.line.edited",
        {},
        h("span.label", {}, "Was"),
        h("span.golds", {}, golds("s", tables.original[i])),
        link(`undo-${i}`, "Undo", () => options.undo(i)),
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
