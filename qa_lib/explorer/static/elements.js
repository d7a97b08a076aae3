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
    if (name.startsWith("on"))
      element[name] = (event) => void value(event); // false would cancel it
    else if (value != null) element.setAttribute(name, value);
  }
  element.append(...present(children));
  return element;
}

const present = (children) => children.flat(Infinity).filter((child) => child != null && child !== false);

/**
 * Makes an element's children like these. Those that are there already are only patched, so they keep the focus,
 * a click and a selection, and need no new layout. If the focus is lost all the same, it stays nearby.
 */
function refill(element, ...children) {
  const hasFocus = () => element.contains(element.getRootNode().activeElement);
  const hadFocus = hasFocus();
  patchChildren(
    element,
    present(children).map((child) => (child instanceof Node ? child : new Text(child))),
  );
  if (hadFocus && !hasFocus()) element.closest("[tabindex]").focus({ preventScroll: true });
}

/** A child stands for an old one of its tag and `data-key`. */
function patchChildren(element, children) {
  const key = (node) => node.nodeName + (node.getAttribute?.("data-key") ?? "");
  const wanted = new Set(children.map(key));
  for (const old of [...element.childNodes]) if (!wanted.has(key(old))) old.remove();
  let old = element.firstChild;
  for (const child of children) {
    if (old && key(old) === key(child)) old = patch(old, child).nextSibling;
    else element.insertBefore(child, old);
  }
  while (element.childNodes.length > children.length) element.lastChild.remove();
}

function patch(old, fresh) {
  if (old.isEqualNode(fresh)) return old; // so a handler may only hold on to what its element shows
  if (old instanceof Text) return Object.assign(old, { data: fresh.data });
  for (const name of old.getAttributeNames()) if (!fresh.hasAttribute(name)) old.removeAttribute(name);
  for (const name of fresh.getAttributeNames())
    if (old.getAttribute(name) !== fresh.getAttribute(name)) old.setAttribute(name, fresh.getAttribute(name));
  if (fresh.onclick) old.onclick = fresh.onclick;
  patchChildren(old, [...fresh.childNodes]);
  return old;
}

/** A button that shows whether it is switched on. */
function toggle(selector, key, pressed, onclick, ...children) {
  return h(selector, { "data-key": key, "aria-pressed": pressed, onclick }, children);
}

/** A button that looks like a link. */
const link = (key, text, onclick) => h("button.link", { "data-key": key, onclick }, text);

/** Whether a key is ours. If so it stops here: JupyterLab would take Enter, and "dd" would delete the cell. */
function claimKey(event) {
  const forNotebook = event.key === "Escape" || (event.shiftKey && event.key === "Enter");
  if (forNotebook || event.ctrlKey || event.metaKey || event.altKey) return false;
  event.stopPropagation();
  return true;
}

/** Sets a value that Python sees too. */
function share(model, name, value) {
  model.set(name, value);
  model.save_changes();
}

const COUNT_FORMAT = new Intl.NumberFormat("en");
const count = (number) => COUNT_FORMAT.format(number);
const counted = (number, noun) => `${count(number)} ${noun}${number === 1 ? "" : "s"}`;
const exact = (number) => String(number).replace("-", "−").replace("Infinity", "∞");
const short = (number) => exact(Number(number.toPrecision(4)));
const about = (number) => (short(number) === exact(number) ? "" : "≈ ") + short(number);
const signed = (number, write) => (number < 0 ? "−" : "+") + write(Math.abs(number));

/** A number as people type it, or NaN. */
function parsed(text) {
  const plain = text
    .replace(/[−–]/, "-")
    .replace(",", ".")
    .replace(/∞|inf(inity)?/i, "Infinity");
  return Number(plain.trim() || NaN);
}

/** The outcomes, by error type. */
const OUTCOMES = [
  { name: "Correct", label: "Correct" },
  { name: "Type 1", label: "Missed an answer", hint: "Abstained, although there is an answer" },
  { name: "Type 2", label: "Invented one", hint: "Answered, although there is no answer" },
  { name: "Type 3", label: "Wrong span", hint: "Answered, but with no exact match" },
];
