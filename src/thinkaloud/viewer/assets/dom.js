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

/** Make one child of a scrolling list the current one, without scrolling the page. */
function markCurrent(list, item) {
  list.querySelector("[aria-current]")?.removeAttribute("aria-current");
  if (!item) return;
  item.setAttribute("aria-current", "true");
  const room = list.clientHeight - item.offsetHeight;
  const offset = item.offsetTop - list.scrollTop;
  if (offset < 0 || offset > room) list.scrollTop = item.offsetTop - Math.max(0, room) / 3;
}

function setBadge(badge, kind, text) {
  badge.className = `badge ${kind ?? ""}`;
  badge.textContent = text ?? "";
}

const notices = (texts) => texts.map((text) => html("p", { class: "notice" }, text));
const clamp = (value, low, high) => Math.min(high, Math.max(low, value));
const unique = (values) => [...new Set(values)];
const extent = (values) => [Math.min(...values), Math.max(...values)];

const percent = (share, digits = 0) => `${(100 * share).toFixed(digits)}%`;
const plural = (count, noun) => `${count.toLocaleString("en")} ${noun}${count === 1 ? "" : "s"}`;

function figure(value) {
  if (Number.isInteger(value) || Math.abs(value) >= 1000) {
    return Math.round(value).toLocaleString("en");
  }
  return Math.abs(value) < 1e-4 ? value.toExponential(1) : String(Number(value.toPrecision(3)));
}

const OUTCOME_SIGNS = { success: "✓", failure: "✕", halted: "■", unknown: "○" };
