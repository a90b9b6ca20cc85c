// The page joins these scripts into one module, in the order that page.html gives.
// Text reaches the document only as text nodes and attributes, never as markup.

const byId = (id) => document.getElementById(id);

function fill(element, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (typeof value === "function") element.addEventListener(name, value);
    else if (name.startsWith("--")) element.style.setProperty(name, value);
    else if (value != null) element.setAttribute(name, value);
  }
  return put(element, children);
}

/** Replace an element's children. Lists are flattened, and null, false and "" are left out. */
function put(element, ...children) {
  const fragment = new DocumentFragment();
  for (const child of children.flat(Infinity)) if (child || child === 0) fragment.append(child);
  element.replaceChildren(fragment);
  return element;
}

/** An attribute may also be an event's listener, or a `--custom-property`. */
const html = (tag, attributes = {}, ...children) =>
  fill(document.createElement(tag), attributes, children);

const svg = (tag, attributes = {}, ...children) =>
  fill(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);

/** A user's text, which runs in the direction of its own script. */
const words = (tag, kind, ...children) => html(tag, { class: kind, dir: "auto" }, children);

const badge = (kind, ...text) => html("span", { class: `badge ${kind}` }, text);
const notices = (texts) => texts.map((text) => html("p", { class: "notice" }, text));

/** Make one row of a scrolling list the current one. Tab stops only at it, and at its buttons. */
function markCurrent(list, row) {
  const focused = list.contains(document.activeElement);
  list.querySelector("[aria-current]")?.removeAttribute("aria-current");
  for (const stop of list.querySelectorAll('[tabindex="0"]')) stop.tabIndex = -1;
  (row ?? list.querySelector("[tabindex]"))?.setAttribute("tabindex", 0);
  if (!row) return;
  for (const button of row.querySelectorAll("button")) button.tabIndex = 0;
  row.setAttribute("aria-current", "true");
  if (focused && !row.contains(document.activeElement)) row.focus({ preventScroll: true });
  const room = list.clientHeight - row.offsetHeight;
  const offset = row.offsetTop - list.scrollTop;
  if (offset < 0 || offset > room) list.scrollTop = row.offsetTop - Math.max(0, room) / 3;
}

const clamp = (value, low, high) => Math.min(high, Math.max(low, value));
const unique = (values) => [...new Set(values)];
const extent = (values) => [Math.min(...values), Math.max(...values)];

/** How many spans have begun by a step. A span is [its first step, the one after its last, its label]. */
function begunBy(spans, step) {
  let [low, high] = [0, spans.length];
  while (low < high) {
    const middle = (low + high) >> 1;
    if (spans[middle][0] <= step) low = middle + 1;
    else high = middle;
  }
  return low;
}

function spanAt(spans, step) {
  const span = spans[begunBy(spans, step) - 1];
  return span?.[1] > step ? span : undefined;
}

const percent = (share, digits = 0) => `${(100 * share).toFixed(digits)}%`;
const plural = (count, noun) => `${count.toLocaleString("en")} ${noun}${count === 1 ? "" : "s"}`;

function inflate(base64) {
  const bytes = Uint8Array.from(atob(base64), (character) => character.charCodeAt(0));
  return new Response(
    new Blob([bytes]).stream().pipeThrough(new DecompressionStream("deflate")),
  ).json();
}

const OUTCOME_SIGNS = { success: "✓", failure: "✕", halted: "■", unknown: "○" };
