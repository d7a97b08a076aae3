// The saved page. A plain object takes the kernel's place, and the address keeps its state.

/** The parts of the state that differ from `saved`, as the end of an address. */
function addressOf(state, saved) {
  const flat = ({ model, _thresholds, _view }) => ({ model, thresholds: _thresholds.join("_"), ..._view });
  const usual = flat({ ...saved, _view: DEFAULT_VIEW });
  return String(
    new URLSearchParams(Object.entries(flat(state)).filter(([key, value]) => value !== usual[key])),
  );
}

/** The state that an address gives. Whatever in it doesn't fit these tables is left out. */
function stateOf(address, saved, { systems }) {
  const { model, thresholds = "", ...view } = Object.fromEntries(new URLSearchParams(address));
  const given = thresholds.split("_").map(parsed);
  return {
    model: systems.some(({ name }) => name === model) ? model : saved.model,
    _thresholds: saved._thresholds.map((own, n) =>
      systems[n].margins && !Number.isNaN(given[n] ?? NaN) ? String(given[n]) : own,
    ),
    _view: view,
  };
}

async function renderOffline(saved) {
  const bytes = atob(document.getElementById("tables").textContent);
  const tables = await unpacked(new Uint8Array(bytes.length).map((_, at) => bytes.charCodeAt(at)));
  // A notebook's page holds the explorer in a frame, which has no address of its own.
  const { location, history } = frameElement?.hasAttribute("srcdoc") ? parent : window;
  saved._thresholds = saved._thresholds.map((threshold) => String(Number(threshold)));
  const state = {
    ...saved,
    ...stateOf(location.hash.slice(1), saved, tables),
    _edits: { ...saved._edits, ...remembered(saved._digest) },
    _askable: [],
  };

  let [written, timer] = [null, null];
  function writeAddress() {
    const address = addressOf(state, saved);
    // The first state is the one that was read, and a notebook's address may name one of its headings.
    if (address !== (written ?? address) && location.protocol !== "about:")
      history.replaceState(null, "", location.href.split("#")[0] + (address && `#${address}`));
    written = address;
  }

  const listeners = {};
  const model = {
    get: (name) => state[name],
    set(name, value) {
      state[name] = value;
      listeners[`change:${name}`]?.();
    },
    on: (event, listener) => (listeners[event] = listener),
    save_changes() {
      clearTimeout(timer);
      timer = setTimeout(writeAddress, 100); // browsers refuse a flood of new addresses
    },
  };
  const { shortcut } = explorer(model, tables, document.body);
  writeAddress();
  document.addEventListener("keydown", shortcut); // for when nothing has the focus yet
  addEventListener("hashchange", () => location.reload());
}
