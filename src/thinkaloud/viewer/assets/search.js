// Finding words anywhere in the episodes, whatever their case and accents.

const SPELLINGS = { ı: "i", ß: "ss", ς: "σ", ø: "o", ł: "l", đ: "d", "’": "'", "“": '"', "”": '"' };
const SNIPPET = 30; // characters before a match

const fold = (text) =>
  text
    .normalize("NFKD")
    .toLowerCase()
    .replace(/[[\p{Diacritic}&&\p{M}]\p{Cf}]/gv, "")
    .replace(/[ıßςøłđ’“”]/g, (letter) => SPELLINGS[letter])
    .replace(/\s/g, " ");

/** Where a folded query first occurs in a text, as its start and end. */
function locate(text, query) {
  const start = fold(text).indexOf(query);
  if (start < 0) return null;
  const origins = []; // of each folded character
  let at = 0;
  for (const character of text) {
    const size = character < "\x80" ? 1 : fold(character).length;
    for (let count = 0; count < size; count++) origins.push(at);
    if (origins.length > start + query.length) break;
    at += character.length;
  }
  return [origins[start], origins[start + query.length] ?? text.length];
}

/** [step, text, folded] wherever a text begins or changes, in order. */
async function indexOf(episode) {
  const { steps, texts, readings, facts } = await inflate(episode.details);
  const entries = Object.values(texts).flatMap((spans) => spans.map(([at, , text]) => [at, text]));
  let before = new Set();
  steps.forEach((shown, step) => {
    const { advice = {}, notes = {}, marks = {} } = shown;
    const said = [shown, advice].flatMap(({ thought, stack, action }) => [thought, stack, action]);
    const values = readings.map(([, each]) => each[step]);
    const all = [...said, ...values, ...Object.values(notes), ...Object.values(marks)];
    const now = new Set(all.filter((each) => typeof each === "string"));
    for (const text of now) if (!before.has(text)) entries.push([step, text]);
    before = now;
  });
  for (const text of [episode.id ?? "", ...Object.values(facts)]) entries.push([0, text]);
  return entries.sort((a, b) => a[0] - b[0]).map(([step, text]) => [step, text, fold(text)]);
}

/** The first text at each step that has the folded query. An episode is indexed on first use. */
async function matchesIn(episode, query) {
  const index = await (episode.index ??= indexOf(episode));
  const found = index.filter(([, , folded]) => folded.includes(query));
  return found.filter(([step], at) => step !== found[at - 1]?.[0]);
}

function snippet(text, query) {
  const [start, end] = locate(text, query);
  const lead = start > SNIPPET ? `…${text.slice(start - SNIPPET, start)}` : text.slice(0, start);
  return [lead, html("mark", {}, text.slice(start, end)), text.slice(end, end + 4 * SNIPPET)];
}

/** Mark the query in these elements, and unfold the long texts that hide it. */
function highlight(elements, query) {
  const ranges = [];
  for (const element of query ? elements : []) {
    const walker = document.createTreeWalker(element, NodeFilter.SHOW_TEXT);
    while (walker.nextNode()) {
      const node = walker.currentNode;
      const [startOffset, endOffset] = locate(node.data, query) ?? [];
      if (startOffset === undefined) continue;
      const range = { startContainer: node, startOffset, endContainer: node, endOffset };
      ranges.push(new StaticRange(range));
      node.parentElement.closest(".folded")?.classList.remove("folded");
    }
  }
  CSS.highlights?.set("match", new Highlight(...ranges));
}
