// A passage: its offsets, its direction, and its stretches with their marks.

const REACH = 170; // characters on each side of a mark
const RIGHT_TO_LEFT = /[\p{sc=Arabic}\p{sc=Hebrew}\p{sc=Syriac}\p{sc=Thaana}\p{sc=Nko}\p{sc=Adlam}]/u;

/** By most of its words. A browser goes by the first, which may be a name in Latin letters. */
function direction(text, passage) {
  const words = text.slice(0, 2000).match(/[\p{L}\p{M}]+/gu) ?? [];
  const leftwards = words.filter((word) => RIGHT_TO_LEFT.test(word)).length;
  return leftwards && (2 * leftwards >= words.length || passage?.direction === "rtl") ? "rtl" : "ltr";
}

/** Python's offsets count code points, and JavaScript's count UTF-16 units, of which an emoji has two. */
class Passage {
  constructor(text) {
    this.text = text;
    this.whole = [[0, text.length]];
    this.direction = direction(text);
    this.pairs = Array.from(text.matchAll(/[\ud800-\udbff][\udc00-\udfff]/g), ({ index }) => index);
  }

  units(points) {
    return points + bisect(this.pairs.length, (n) => this.pairs[n] - n < points);
  }

  points(units) {
    return units - bisect(this.pairs.length, (n) => this.pairs[n] < units);
  }

  /** A list of one mark at Python's start and end, or of none. */
  mark(kind, place) {
    return place ? [{ kind, start: this.units(place[0]), end: this.units(place[1]) }] : [];
  }

  markText(kind, text, start) {
    const fits = start !== null && this.text.startsWith(text, this.units(start));
    return this.mark(kind, fits && [start, start + [...text].length]);
  }

  /** The gold answer between two of JavaScript's offsets, without the blanks at its ends; null if it is blank. */
  gold(from, to) {
    const text = this.text.slice(from, to).trimStart();
    return text ? [text.trimEnd(), this.points(to - text.length)] : null;
  }
}

function passageOf(tables, i) {
  const at = tables.context[i];
  return (tables.passages[at] ??= new Passage(tables.contexts[at]));
}

/** The ranges of a long passage around the marks, cut between words where it has them. */
function excerpts(text, marks) {
  const cut = (at, step) => {
    if (at <= 0 || at >= text.length) return at <= 0 ? 0 : text.length;
    for (let near = at; Math.abs(near - at) < 30; near += step)
      if (text[near] === " ") return step < 0 ? near + 1 : near;
    return /[\udc00-\udfff]/.test(text[at]) ? at + 1 : at; // never inside an emoji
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

/** A text, cut wherever a mark starts or ends, as marks may overlap. */
function marked(text, marks) {
  const inside = marks.flatMap(({ start, end }) => [start, end]).filter((at) => 0 < at && at < text.length);
  const cuts = [...new Set([0, ...inside, text.length])].sort((a, b) => a - b);
  return cuts.slice(1).map((end, n) => {
    const piece = text.slice(cuts[n], end);
    const kinds = new Set(
      marks.filter((mark) => mark.start < end && mark.end > cuts[n]).map(({ kind }) => kind),
    );
    return kinds.size ? h(["mark", ...kinds].join("."), {}, piece) : piece;
  });
}

/** These ranges of a text, with the marks and the search's words. Each knows where it starts. */
function stretches(text, ranges, marks, words = []) {
  const gap = (dots) => h("span.gap", {}, dots);
  const stretch = ([from, to], n) => {
    const part = text.slice(from, to);
    const own = marks.map(({ kind, start, end }) => ({ kind, start: start - from, end: end - from }));
    return [
      from > 0 && gap(n ? " … " : "… "),
      h("span", { "data-from": from }, marked(part, [...own, ...matches(part, words)])),
    ];
  };
  return [ranges.map(stretch), ranges.at(-1)[1] < text.length && gap(" …")];
}

/** The question whose passage holds the selected text, and the offsets of that text; or null. */
function selectedIn(cards) {
  const selection = getSelection();
  if (selection.isCollapsed) return null;
  const range = selection.getRangeAt(0);
  const pieces = [...cards.querySelectorAll("[data-from]")].flatMap((stretch) => {
    if (!range.intersectsNode(stretch)) return [];
    const offset = (node, at, outside) => {
      if (!stretch.contains(node)) return outside;
      const before = new Range();
      before.setStart(stretch, 0);
      before.setEnd(node, at);
      return String(before).length;
    };
    const from = offset(range.startContainer, range.startOffset, 0);
    const to = offset(range.endContainer, range.endOffset, stretch.textContent.length);
    const start = Number(stretch.dataset.from);
    return from < to ? [{ passage: stretch.parentElement, from: start + from, to: start + to }] : [];
  });
  const [first, last] = [pieces[0], pieces.at(-1)];
  if (!first || first.passage !== last.passage) return null;
  return { i: Number(first.passage.closest(".card").dataset.key), from: first.from, to: last.to };
}
