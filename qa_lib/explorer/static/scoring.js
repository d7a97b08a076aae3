// The rules of analysis/rules.py again, for edited labels only: a saved page has no Python to score them.

const BLANKS = /[\p{White_Space}\x1c-\x1f]+/u; // as Python's str.split has them
const ASCII_PUNCTUATION = /[!-/:-@[-`{-~]/g;
const WORD_EDGE = String.raw`(?:(?<=[\p{L}\p{N}_])(?![\p{L}\p{N}_])|(?<![\p{L}\p{N}_])(?=[\p{L}\p{N}_]))`;

const split = (text) => text.split(BLANKS).filter(Boolean);

function normalised(rule, answer) {
  const { language, articles, unspaced } = rule;
  let text = (language === "en" ? answer : answer.normalize("NFC")).toLowerCase();
  if (language === "ko") text = text.replace(/['"‘’()<>〈〉《》]/g, " ");
  else if (language !== "en") text = text.replace(/\p{P}/gu, "");
  text = text.replace(ASCII_PUNCTUATION, "");
  // JavaScript's own \b knows only ASCII.
  if (articles)
    text = text.replace((rule.pattern ??= new RegExp(articles.replaceAll("\\b", WORD_EDGE), "gu")), " ");
  else if (unspaced) text = text.replace(language === "zh" ? /[\u4e00-\u9fa5]/g : /./gsu, " $& ");
  return split(text).join(" ");
}

function overlapF1({ language }, predicted, gold) {
  const tokens = (text) => (language === "ko" ? [...text.replaceAll(" ", "")] : split(text));
  const [ours, theirs] = [tokens(predicted), tokens(gold)];
  const left = new Map();
  for (const token of theirs) left.set(token, (left.get(token) ?? 0) + 1);
  const shared = ours.filter((token) => left.get(token) > 0 && left.set(token, left.get(token) - 1)).length;
  return (2 * shared) / (ours.length + theirs.length);
}

/** An answer's error type and F1. "" abstains. */
function outcome(rule, answer, golds) {
  const given = normalised(rule, answer);
  const wanted = golds.map(([text]) => normalised(rule, text)).filter(Boolean);
  if (wanted.length ? wanted.includes(given) : !given) return { error: 0, f1: 1 };
  const f1 = Math.max(0, ...wanted.map((gold) => overlapF1(rule, given, gold)));
  return { error: answer ? (golds.length ? 3 : 2) : 1, f1 };
}

/** Brings all that the tables say of question `i` into line with its gold answers. */
function rescore(tables, i) {
  const { rule } = tables;
  const golds = tables.golds[i];
  for (const { spans, answering, abstaining, members } of tables.systems) {
    ({ error: answering.error[i], f1: answering.f1[i] } = outcome(rule, spans[i][0]?.[0] ?? "", golds));
    ({ error: abstaining.error[i], f1: abstaining.f1[i] } = outcome(rule, "", golds));
    for (const { answers, error } of members) error[i] = outcome(rule, answers[i], golds).error;
  }
  const words = split(golds[0]?.[0] ?? "");
  const size = rule.unspaced ? [...words.join("")].length : words.length;
  const name = rule.answerLengths[size] ?? rule.answerLengths.at(-1);
  const { label, labels } = tables.slices.find(({ kind }) => kind === "answer length");
  label[i] = labels.includes(name) ? labels.indexOf(name) : labels.push(name) - 1;
}
