// Building elements and writing numbers. Text only ever becomes a text node, so it is never markup.

/** `h("button.tab", {title: "…", onclick}, "text", child)`. Absent attributes and children are left out. */
function h(selector, attributes = {}, ...children) {
  const [tag, ...classes] = selector.split(".");
  return filled(document.createElement(tag), { class: classes.join(" ") || null, ...attributes }, children);
}

function svg(tag, attributes, ...children) {
  return filled(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);
}

function filled(element, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (name.startsWith("on")) element.addEventListener(name.slice(2), value);
    else if (value != null) element.setAttribute(name, value);
  }
  element.append(...present(children));
  return element;
}

const present = (children) => children.flat(Infinity).filter((child) => child != null && child !== false);

/** Replaces an element's children. The keyboard stays on the control with the same `data-key`, or nearby. */
function refill(element, ...children) {
  const active = element.getRootNode().activeElement;
  const hadFocus = active !== element && element.contains(active);
  element.replaceChildren(...present(children));
  if (!hadFocus) return;
  const heir = element.querySelector(`[data-key="${active.dataset.key}"]`) ?? element.closest("[tabindex]");
  heir.focus({ preventScroll: true });
}

/** A button that shows whether it is switched on. */
function toggle(selector, key, pressed, onclick, ...children) {
  return h(selector, { "data-key": key, "aria-pressed": pressed, onclick }, children);
}

const COUNT_FORMAT = new Intl.NumberFormat("en");
const count = (number) => COUNT_FORMAT.format(number);
const counted = (number, noun) => `${count(number)} ${noun}${number === 1 ? "" : "s"}`;
const typeset = (text) => text.replace("-", "−").replace("Infinity", "∞");
const short = (number) => typeset(String(Number(number.toPrecision(4))));
const signed = (number, write) => (number < 0 ? "−" : "+") + write(Math.abs(number));

/** The outcomes, by error type. */
const OUTCOMES = [
  { name: "Correct", label: "Correct" },
  { name: "Type 1", label: "Missed an answer", hint: "Abstained, although there is an answer" },
  { name: "Type 2", label: "Invented one", hint: "Answered, although there is no answer" },
  { name: "Type 3", label: "Wrong span", hint: "Answered, but with no exact match" },
];
