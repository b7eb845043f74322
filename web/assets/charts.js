// Hover, selection and the keyboard on charts. The server has drawn them, and put their numbers in
// `data-lines`: for each column its start, its length, its mean, its minimum and its maximum.

/** @typedef {{ start: number, end: number, values: string[] }} Column */
/** @typedef {{ name: string, series?: string, columns: Column[] }} Line */

const LEAST_DRAG_PIXELS = 6;
/** @type {WeakMap<HTMLElement, { text: string, lines: Line[] }>} */
const parsed = new WeakMap();
/** The plot that is in use, the time under the cursor, and where a selection began. */
let state = /** @type {{ plot: HTMLElement, time: number, anchor?: number, isDragging?: boolean } | null} */ (null);

/** @param {HTMLElement} plot */
const periodOf = (plot) => [Number(plot.dataset.from), Number(plot.dataset.to)];

/** @param {HTMLElement} plot */
function linesOf(plot) {
  const text = plot.dataset.lines ?? "[]";
  if (parsed.get(plot)?.text !== text) {
    /** @param {string} fields */
    const column = (fields) => {
      const [offset, length, ...values] = fields.split(" ");
      const start = periodOf(plot)[0] + Number(offset);
      return { start, end: start + Number(length), values };
    };
    /** @param {{ name: string, columns: string }} line */
    const read = (line) => ({ ...line, columns: line.columns.split(";").slice(0, -1).map(column) });
    parsed.set(plot, { text, lines: JSON.parse(text).map(read) });
  }
  return parsed.get(plot)?.lines ?? [];
}

/**
 * Each line's column at or very near the time. In a gap there is none.
 * @param {HTMLElement} plot
 * @param {number} time
 */
function columnsAt(plot, time) {
  const [from, to] = periodOf(plot);
  /** @param {Column} column */
  const distance = (column) => Math.max(column.start - time, time - column.end + 1, 0);
  return linesOf(plot).flatMap((line) => {
    const near = line.columns.filter((own) => distance(own) <= (to - from) / 150);
    return near.sort((a, b) => distance(a) - distance(b)).slice(0, 1).map((column) => ({ line, column }));
  });
}

/**
 * Then a time of day alone may mean two moments.
 * @param {number} time
 */
function isNearClockChange(time) {
  const format = new Intl.DateTimeFormat("en", { timeZone: document.documentElement.dataset.zone, timeZoneName: "longOffset" });
  const [before, after] = [-7_200_000, 7_200_000].map((shift) => format.format(time + shift).split(" ").pop());
  return before !== after;
}

/**
 * @param {HTMLElement} plot
 * @param {number} start
 * @param {number} end
 */
function periodText(plot, start, end) {
  const { lang, dataset } = document.documentElement;
  const isCycle = "cycle" in plot.dataset;
  const format = new Intl.DateTimeFormat(lang === "en" ? "en-GB" : lang, {
    timeZone: isCycle ? "UTC" : dataset.zone,
    dateStyle: isCycle ? undefined : "medium",
    timeStyle: isCycle || !isNearClockChange(start) ? (end > start && end - start < 60_000 ? "medium" : "short") : "long",
  });
  return isCycle ? `${format.format(start)}–${format.format(end)}` : format.formatRange(start, end);
}

/**
 * @param {HTMLElement} plot
 * @param {string} className
 * @param {number} start
 * @param {number} end
 */
function overlay(plot, className, start, end) {
  const [from, to] = periodOf(plot);
  const element = Object.assign(document.createElement("div"), { className: `over ${className}` });
  element.style.setProperty("--start", `${(100 * (start - from)) / (to - from)}%`);
  element.style.setProperty("--width", `${(100 * (end - start)) / (to - from)}%`);
  element.classList.toggle("leftward", start - from > (to - from) / 2);
  return plot.appendChild(element);
}

function clear() {
  for (const element of document.querySelectorAll(".plot .over, .selection-menu")) element.remove();
}

/** From the start of one column to the end of another. */
function selection() {
  if (state?.anchor === undefined) return null;
  const [plot, [from, to]] = [state.plot, [state.anchor, state.time].sort((a, b) => a - b)];
  return [columnsAt(plot, from)[0]?.column.start ?? from, columnsAt(plot, to)[0]?.column.end ?? to].map(Math.round);
}

function draw() {
  clear();
  if (!state) return;
  const [{ plot, time }, chosen] = [state, selection()];
  const found = columnsAt(plot, time);
  const [start, end] = chosen ?? [found[0]?.column.start ?? time, found[0]?.column.end ?? time];
  const values = found.map(({ line, column }) => {
    const [mean, low, high] = column.values;
    const name = linesOf(plot).length > 1 ? `${line.name}: ` : "";
    return `${name}${mean} ${plot.dataset.unit}${low === high ? "" : ` (${low} – ${high})`}`;
  });
  /** @type {[number, number, string][]} */
  const flags = JSON.parse(plot.dataset.flags ?? "[]");
  const remarks = flags.filter(([from, to]) => from <= time && time < to).map((flag) => flag[2]);
  const rows = [periodText(plot, start, end), ...(chosen ? [] : [...values, ...remarks])];
  overlay(plot, chosen ? "selection" : "cursor", start, end);
  overlay(plot, "tip", chosen ? start : time, time).append(...rows.map((textContent) => Object.assign(document.createElement("p"), { textContent })));
  plot.ariaDescription = rows.join(". ");
}

/**
 * @param {string} path
 * @param {Line | undefined} line
 * @param {number[]} period
 */
function addressFor(path, line, [from, to]) {
  const address = new URL(path === "zoom" ? location.href : path + line?.series, location.href);
  address.searchParams.delete("span");
  address.searchParams.set("from", new Date(from).toISOString());
  address.searchParams.set("to", new Date(to).toISOString());
  return address.href;
}

/** A selection gets its menu, and a single column its explanation. */
function act() {
  const template = document.getElementById("selection-menu");
  if (!state || !(template instanceof HTMLTemplateElement)) return;
  const { plot, time } = state;
  const [found] = columnsAt(plot, time);
  const period = selection() ?? (found && [found.column.start, found.column.end]);
  const lines = linesOf(plot);
  if (!period) return;
  if (state.anchor === undefined && lines.length === 1) return location.assign(addressFor("/explain", lines[0], period));
  const menu = /** @type {HTMLElement} */ (template.content.children[0].cloneNode(true));
  for (const link of menu.querySelectorAll("a")) {
    const goes = link.dataset.goes ?? "";
    const each = lines.slice(0, goes === "zoom" ? 1 : undefined).map((line) => {
      const copy = /** @type {HTMLAnchorElement} */ (link.cloneNode(true));
      copy.href = addressFor(goes, line, period);
      if (goes !== "zoom" && lines.length > 1) copy.append(`: ${line.name}`);
      return copy;
    });
    link.replaceWith(...(goes === "/correct" && lines.length > 1 ? [] : each));
  }
  plot.after(menu);
  menu.querySelector("a")?.focus({ preventScroll: true });
}

/** @param {Event} event */
const plotOf = ({ target }) => /** @type {HTMLElement | null} */ (target instanceof Element ? target.closest(".plot") : null);
const hasMenu = () => document.querySelector(".selection-menu") !== null;

/**
 * @param {HTMLElement} plot
 * @param {PointerEvent} event
 */
function timeAt(plot, { clientX }) {
  const [[from, to], { left, width }] = [periodOf(plot), plot.getBoundingClientRect()];
  return from + (to - from - 1) * Math.min(1, Math.max(0, (clientX - left) / width));
}

let pressed = { x: 0, time: 0, wasThere: false };

document.addEventListener("pointerdown", (event) => {
  const plot = plotOf(event);
  if (event.target instanceof Element && event.target.closest(".selection-menu")) return;
  const time = plot ? timeAt(plot, event) : 0;
  // A finger cannot hover, so its first tap only shows the value.
  const wasThere = event.pointerType === "mouse" || (state?.plot === plot && Math.abs(event.clientX - pressed.x) < 20);
  pressed = { x: event.clientX, time, wasThere: wasThere && !hasMenu() };
  state = plot && event.button === 0 ? { plot, time, isDragging: true } : null;
  plot?.setPointerCapture(event.pointerId);
  draw();
});

document.addEventListener("pointermove", (event) => {
  const plot = plotOf(event);
  if (hasMenu() || (!plot && !state)) return;
  if (state?.isDragging) {
    state.time = timeAt(state.plot, event);
    const canSelect = !("cycle" in state.plot.dataset) && document.getElementById("selection-menu");
    if (canSelect && Math.abs(event.clientX - pressed.x) >= LEAST_DRAG_PIXELS) state.anchor = pressed.time;
  } else {
    state = plot && { plot, time: timeAt(plot, event) };
  }
  draw();
});

document.addEventListener("pointerup", () => {
  if (!state?.isDragging) return;
  state.isDragging = false;
  if (state.anchor !== undefined || pressed.wasThere) act();
});

document.addEventListener("refreshed", () => state?.plot.isConnected && !hasMenu() && draw());

document.addEventListener("pointercancel", () => {
  state = null;
  draw();
});

document.addEventListener("keydown", (event) => {
  const plot = plotOf(event);
  if (event.key === "Escape" || (event.key === "Tab" && plot)) {
    if (event.key === "Escape") state?.plot.focus();
    state = null;
    return draw();
  }
  if (plot && event.key === "Enter" && !hasMenu()) {
    event.preventDefault();
    return act();
  }
  const step = { ArrowLeft: -1, ArrowRight: 1, PageUp: -20, PageDown: 20, Home: -1e9, End: 1e9 }[event.key];
  if (!plot || !step) return;
  event.preventDefault();
  const starts = [...new Set(linesOf(plot).flatMap((line) => line.columns.map((own) => own.start)))].sort((a, b) => a - b);
  const old = state?.plot === plot ? state : null;
  const at = old ? starts.findLastIndex((start) => start <= old.time) : starts.length;
  const time = starts[Math.min(starts.length - 1, Math.max(0, at + step))];
  state = time === undefined ? null : { plot, time, anchor: event.shiftKey ? (old?.anchor ?? old?.time) : undefined };
  draw();
});
