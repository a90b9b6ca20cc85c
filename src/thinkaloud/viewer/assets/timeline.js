// Tracks of spans. A span is [its first step, the step after its last, its label].

const MARK_MEANINGS = {
  noise: "noise: a random thought and move",
  detour: "detour: a wrong thought, on purpose",
  inferred: "inferred label",
  blocked: "an act blocked by the guard",
  halted: "halted by the guard",
  disagreement: "disagrees with the teacher",
};
const HUES = [275, 165, 65, 225, 350, 135, 310, 195, 35];
const WIDEST_STEP = 90; // pixels, at full zoom

class TimelinePanel {
  constructor(seek) {
    const tracks = byId("tracks");
    const scrub = ({ clientX }) => {
      const { left, width } = tracks.getBoundingClientRect();
      seek(Math.floor(((clientX - left) / width) * this.length));
    };
    tracks.addEventListener("pointerdown", (event) => {
      tracks.setPointerCapture(event.pointerId);
      scrub(event);
    });
    tracks.addEventListener("pointermove", (event) => {
      if (tracks.hasPointerCapture(event.pointerId)) scrub(event);
    });
    this.playhead = html("div", { id: "playhead", "--steps": 1 });
  }

  load({ steps, tracks, marks, disagreements }) {
    this.length = steps.length;
    const hues = new Map();
    const marked = (kind, span) => spanElement(span, 0, { class: `span pattern ${kind}` });
    const layout = Object.entries(tracks).map(([name, rows]) => ({
      name,
      rows: rows.length,
      spans: [
        rows.map((row, depth) => row.map((span) => labelledSpan(span, depth, hues))),
        name === "Teacher" && disagreements.map((span) => marked("disagreement", span)),
      ],
    }));
    if (marks.length) {
      layout.push({ name: "Marks", rows: 1, spans: marks.map((span) => marked(span[2], span)) });
    }
    const track = ({ name, rows, spans }) => {
      const kind = name === "Actions" ? "track plain" : "track";
      return html("div", { class: kind, "aria-label": name, "--rows": rows }, spans);
    };
    put(
      byId("track-names"),
      layout.map(({ name, rows }) => html("div", { "--rows": rows }, name)),
    );
    fill(byId("tracks"), { "--length": this.length }, [layout.map(track), this.playhead]);

    const kinds = unique(marks.map(([, , kind]) => kind));
    if (disagreements.length) kinds.push("disagreement");
    const key = (kind) =>
      html("li", {}, html("i", { class: `pattern ${kind}` }), MARK_MEANINGS[kind]);
    put(byId("legend"), kinds.map(key));
    this.magnification = 1;
    this.zoom(1);
  }

  show(step) {
    this.playhead.style.setProperty("--start", step);
    const scroller = byId("scroller");
    const offset = this.playhead.offsetLeft - scroller.scrollLeft;
    if (offset < 0 || offset > scroller.clientWidth) this.#centre();
  }

  zoom(factor) {
    const most = Math.max(1, (this.length * WIDEST_STEP) / byId("scroller").clientWidth);
    this.magnification = clamp(this.magnification * factor, 1, most);
    byId("tracks").style.setProperty("--zoom", this.magnification);
    this.#centre();
  }

  #centre() {
    byId("scroller").scrollLeft = this.playhead.offsetLeft - byId("scroller").clientWidth / 2;
  }
}

function spanElement([start, stop, label], depth, attributes, ...children) {
  const steps = stop - start > 1 ? `steps ${start} to ${stop - 1}` : `step ${start}`;
  const place = { "--start": start, "--steps": stop - start, "--depth": depth };
  return html("div", { title: `${label}\n${steps}`, ...place, ...attributes }, children);
}

/** The same words have the same hue, so the agent's track can be read against the teacher's. */
function labelledSpan(span, depth, hues) {
  const label = span[2];
  if (!hues.has(label)) hues.set(label, HUES[hues.size % HUES.length]);
  const look = { class: "span", "--hue": hues.get(label) };
  return spanElement(span, depth, look, html("span", {}, label));
}
