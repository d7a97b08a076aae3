// The trade-off over the slider's range: F1 above, the three error counts stacked below.

const PLOT = { height: 186, left: 44, right: 14, f1: [23, 70], errors: [94, 166] };

/** The slider's positions. Its two ends abstain on everything and answer everything. */
const positions = (system) => [-Infinity, ...system.stops, Infinity];

function nearestPosition({ stops }, threshold) {
  if (!Number.isFinite(threshold)) return threshold < 0 ? 0 : stops.length + 1;
  const steps = Math.round((threshold - stops[0]) / (stops[1] - stops[0]));
  return 1 + Math.max(0, Math.min(stops.length - 1, steps));
}

/** At most `most` + 1 round numbers from `low` to `high`. */
function ticks(low, high, most) {
  const least = (high - low) / most;
  const step = [1, 2, 5, 10].map((n) => n * 10 ** Math.floor(Math.log10(least))).find((n) => n >= least);
  const first = Math.ceil(low / step);
  return Array.from({ length: Math.floor(high / step) - first + 1 }, (_, n) => (first + n) * step);
}

/** The picture, and a function that moves its marker to a reading. */
function plot({ now, other }, width) {
  const { system } = now;
  const { stops } = system;
  const curve = positions(system).map((threshold) => now.at(threshold));
  const tuned = now.at(now.tuned);
  const [left, right] = [PLOT.left, width - PLOT.right];

  const xAt = (position) => left + ((right - left) * position) / (curve.length - 1);
  const x = (threshold) => {
    const position = 1 + (threshold - stops[0]) / (stops[1] - stops[0]);
    return xAt(Math.max(0, Math.min(curve.length - 1, position)));
  };
  const scale =
    (low, high, [top, bottom]) =>
    (value) =>
      bottom - ((bottom - top) * (value - low)) / (high - low);
  const trace = (y) => curve.map((reading, at) => `${xAt(at).toFixed(1)},${y(reading).toFixed(1)}`);
  const rule = (name, x1, y1, x2, y2) => svg("line", { class: name, x1, y1, x2, y2 });
  const text = (name, x, y, anchor, words) =>
    svg("text", { class: name, x, y, "text-anchor": anchor }, words);
  const axis = (values, y) =>
    values.map((value) => [
      rule("grid", left, y(value), right, y(value)),
      text("tick", left - 6, y(value) + 3.5, "end", count(value)),
    ]);

  const f1s = [...curve, tuned, other ?? now].map((reading) => reading.total("f1"));
  const [lowF1, highF1] = [Math.max(0, Math.min(...f1s) - 2), Math.min(100, Math.max(...f1s) + 2)];
  const yF1 = scale(lowF1, highF1, PLOT.f1);
  const f1At = (reading) => yF1(reading.total("f1"));

  // Type 3 lies lowest: it changes least, so the other two keep their shapes.
  const stack = ["type3", "type2", "type1"];
  const pile = (reading, layers) =>
    stack.slice(0, layers).reduce((sum, type) => sum + reading.total(type), 0);
  const mostErrors = Math.max(2, ...curve.map((reading) => reading.errors()));
  const yErrors = scale(0, mostErrors, PLOT.errors);
  const edge = (layers) => trace((reading) => yErrors(pile(reading, layers)));

  const [top, bottom] = [PLOT.f1[0] - 6, PLOT.errors[1]];
  const xTuned = x(tuned.threshold);
  const anchor = xTuned < left + 70 ? "start" : xTuned > right - 70 ? "end" : "middle";
  const dot = svg("circle", { class: "now", r: 4 });
  const marker = svg("g", {}, rule("now", 0, top, 0, bottom), dot);
  function mark(reading) {
    marker.style.transform = `translateX(${x(reading.threshold)}px)`;
    dot.setAttribute("cy", f1At(reading));
  }
  const picture = svg(
    "svg",
    { width, height: PLOT.height, role: "img", "aria-label": "F1 and the error counts at each threshold" },
    axis(ticks(lowF1, highF1, 3), yF1),
    axis(ticks(0, mostErrors, Math.min(3, mostErrors)), yErrors),
    stack.map((type, n) =>
      svg("polygon", { class: type, points: [...edge(n + 1), ...edge(n).reverse()].join(" ") }),
    ),
    other && rule("other", left, f1At(other), right, f1At(other)),
    other && text("other", right, f1At(other) - 4, "end", "compared model"),
    svg("polyline", { class: "f1", points: trace(f1At).join(" ") }),
    text("name", 0, PLOT.f1[0] - 9, "start", "F1"),
    text("name", 0, PLOT.errors[0] - 8, "start", "Errors"),
    ticks(stops[0], stops.at(-1), Math.max(3, width / 70)).map((value) =>
      text("tick", x(value), bottom + 14, "middle", short(value)),
    ),
    rule("tuned", xTuned, top, xTuned, bottom),
    text("tuned", xTuned, top - 5, anchor, system.tuned ? "tuned" : "best F1 on this data"),
    marker,
  );
  return { picture, mark };
}
