// The three ways to move the threshold: the box, the plot and the slider.

/**
 * One drag, key press or spell of typing is one move, however many values it passes through. `moving` says
 * that a move has changed the threshold already, so that "Just flipped" keeps looking back to its start.
 */
function thresholdControls(setThreshold) {
  let readings, plotted;
  let [moving, typing] = [false, false];

  function move(threshold) {
    if (threshold === readings.now.threshold) return;
    setThreshold(threshold);
    moving = true;
  }

  const stop = () => (moving = false);
  const slider = h("input.slider", {
    type: "range",
    "aria-label": "No-answer threshold",
    oninput: () => move(positions(readings.now.system)[slider.value]),
    onchange: stop,
    onpointerup: stop,
    onblur: stop,
  });

  // A number counts as it is typed. Were it to count on leaving the box, the redraw would swallow the click.
  function type() {
    const value = parsed(box.value);
    typing = true;
    problem.textContent = "";
    if (!Number.isNaN(value)) move(value);
    else if (moving) move(readings.before.threshold);
  }

  function endTyping() {
    if (!typing) return;
    if (Number.isNaN(parsed(box.value)))
      problem.textContent = `“${box.value.slice(0, 20)}” is not a number, so the threshold stays.`;
    moving = typing = false;
    drawBox();
  }

  const box = h("input.typed", {
    "aria-label": "Threshold",
    oninput: type,
    onkeydown: ({ key }) => key === "Enter" && endTyping(),
    onblur: endTyping,
  });
  const problem = h("p.problem", { role: "alert" });
  const toTuned = h("button.plain", { onclick: () => setThreshold(readings.now.tuned) });
  const chart = h("div.chart", { onpointerdown: dragOnChart });

  function dragOnChart(event) {
    if (slider.disabled || event.button) return;
    const follow = ({ clientX }) => {
      const { left, width } = chart.getBoundingClientRect();
      slider.value = Math.round(
        (slider.max * (clientX - left - PLOT.left)) / (width - PLOT.left - PLOT.right),
      );
      slider.dispatchEvent(new Event("input"));
    };
    event.preventDefault();
    slider.focus({ preventScroll: true });
    chart.setPointerCapture(event.pointerId);
    chart.onpointermove = follow;
    chart.onlostpointercapture = () => ([chart.onpointermove, moving] = [null, false]);
    follow(event);
  }

  function drawBox() {
    const { system, threshold } = readings.now;
    box.value = system.margins ? exact(threshold) : "";
    box.style.setProperty("--letters", box.value.length);
  }

  function draw(next, width) {
    if (next.now.threshold !== readings?.now.threshold && !typing) problem.textContent = "";
    readings = next;
    const { now } = readings;
    const { system } = now;
    slider.disabled = box.disabled = toTuned.hidden = !system.margins;
    if (!typing) drawBox();
    if (!system.margins) {
      plotted = null;
      refill(chart, h("p.empty", {}, "These predictions have no scores, so there is no threshold to move."));
      return;
    }
    slider.max = system.stops.length + 1;
    slider.value = nearestPosition(system, now.threshold);
    slider.setAttribute("aria-valuetext", exact(now.threshold));
    refill(toTuned, `Go to ${system.tuned ? "tuned" : "best F1"} (${about(now.tuned)})`);
    const inputs = [now.sums, readings.other?.total("f1"), width];
    if (inputs.some((input, n) => input !== plotted?.inputs[n])) {
      plotted = { inputs, ...plot(readings, width || 600) };
      chart.replaceChildren(plotted.picture);
    }
    plotted.mark(now);
  }

  const element = h(
    "div.tradeoff",
    {},
    h("div.line", {}, h("label", {}, h("b", {}, "No-answer threshold"), box), toTuned, problem),
    chart,
    slider,
    h("div.ends", {}, h("span", {}, "← abstains more"), h("span", {}, "answers more →")),
  );
  return { element, draw, isMoving: () => moving };
}
