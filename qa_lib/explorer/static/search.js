// Finding words whatever their letter case, accents, Unicode form and style of quote.

const ACCENTS = /[\u0300-\u036f\u0591-\u05bd\u0640\u064b-\u065f\u00ad\u200b-\u200f]/g; // and invisible marks
const LOOKALIKES = { "‘": "'", "’": "'", ʼ: "'", "“": '"', "”": '"', "„": '"', "–": "-", "—": "-", "‐": "-", "−": "-", ı: "i", ß: "ss", ς: "σ" }; // prettier-ignore
const MOST_MATCHES = 300; // that are marked, of one word in one text
const foldedLetters = new Map();

function foldedLetter(letter) {
  if (!foldedLetters.has(letter)) {
    const parts = [...letter.normalize("NFKD").toLowerCase().replace(ACCENTS, "")];
    foldedLetters.set(letter, parts.map((part) => LOOKALIKES[part] ?? part).join(""));
  }
  return foldedLetters.get(letter);
}

/** Letter by letter, so that a place in the result can be traced back. */
const folded = (text) => text.replace(/[^\0-\x7f]/gu, foldedLetter).toLowerCase();
const wordsOf = (query) => folded(query).split(/\s+/).filter(Boolean);

/** Marks for where the folded `words` occur in a text. */
function matches(text, words, most = MOST_MATCHES) {
  if (!words.length) return [];
  const plain = folded(text);
  // Only a letter whose folded form has another length moves what follows it.
  const shifts = [];
  let shift = 0;
  for (const { 0: letter, index } of text.matchAll(/[^\0-\x7f]/gu)) {
    const [start, { length }] = [index + shift, foldedLetter(letter)];
    if (length === letter.length) continue;
    shifts.push({ start, end: start + length, from: index, to: index + letter.length });
    shift += length - letter.length;
  }
  const traced = (at, edge) => {
    const last = shifts[bisect(shifts.length, (n) => shifts[n].start < at || shifts[n].end <= at) - 1];
    if (!last) return at;
    return at < last.end ? last[edge] : last.to + at - last.end;
  };
  return words.flatMap((word) => {
    const marks = [];
    for (
      let at = plain.indexOf(word);
      at >= 0 && marks.length < most;
      at = plain.indexOf(word, at + word.length)
    )
      marks.push({ kind: "found", start: traced(at, "from"), end: traced(at + word.length, "to") });
    return marks;
  });
}

/** One query. `found` says whether each question holds all its words, and is null for a blank query. */
class Search {
  #firsts = new Map();

  constructor({ tables, system, cache }, query) {
    this.query = query;
    this.words = wordsOf(query);
    this.found = null;
    if (!this.words.length) return;
    tables.foldedContexts ??= tables.contexts.map(folded);
    cache.foldedTexts ??= tables.ids.map((id, i) => {
      const answers = [...tables.golds[i], ...system.spans[i].slice(0, 1)].map(([text]) => text);
      return folded([id, tables.titles[i], tables.questions[i], ...answers].join("\n"));
    });
    const inContext = this.words.map((word) => tables.foldedContexts.map((text) => text.includes(word)));
    this.found = cache.foldedTexts.map((text, i) =>
      this.words.every((word, w) => inContext[w][tables.context[i]] || text.includes(word)),
    );
  }

  /** A mark for each word's first place in a passage. */
  firstIn(passage) {
    if (!this.#firsts.has(passage)) this.#firsts.set(passage, matches(passage.text, this.words, 1));
    return this.#firsts.get(passage);
  }
}

function searchFor(reading, query) {
  const { cache } = reading;
  if (cache.search?.query !== query) cache.search = new Search(reading, query);
  return cache.search;
}
