// Tracks of spans. Only those in sight are drawn, and no more than the pixels can tell apart.

const HUES = [275, 165, 65, 225, 350, 135, 310, 195, 35];
const WIDEST_STEP = 90; // pixels, at full zoom
const NARROWEST_SPAN = 5; // pixels; narrower ones are drawn together
const NARROWEST_LABEL = 34;
const SHORTEST_DRAG = 10;

class TimelinePanel {
  playhead = html("div", { id: "playhead" });

  constructor(seek) {
    const tracks = byId("tracks");
    const scrub = ({ clientX }) => {
      const { left, width } = tracks.getBoundingClientRect();
      seek(Math.floor(((clientX - left) / width) * this.length));
    };
    // A finger may mean to scroll the page or to pan, so it seeks only by a tap or a level drag.
    let start, dragging;
    tracks.addEventListener("pointerdown", (event) => {
      tracks.setPointerCapture(event.pointerId);
      [start, dragging] = [event, event.pointerType === "mouse"];
      if (dragging) scrub(event);
    });
    tracks.addEventListener("pointermove", (event) => {
      if (!tracks.hasPointerCapture(event.pointerId)) return;
      const [across, down] = ["screenX", "screenY"].map((it) => Math.abs(event[it] - start[it]));
      dragging ||= this.magnification === 1 && across > Math.max(SHORTEST_DRAG, down);
      if (dragging) scrub(event);
    });
    tracks.addEventListener("click", (event) => dragging || scrub(event));
    byId("scroller").addEventListener("scroll", () => this.#draw());
    new ResizeObserver(() => this.tracks && this.zoom(1)).observe(byId("scroller"));
  }

  load({ steps, labels, tracks, marks, disagreements, isRecording }) {
    Object.assign(this, { length: steps.length, labels, magnification: 1, step: 0 });
    const kinds = Object.keys(marks);
    const marked = kinds.length ? [{ name: "Marks", rows: Object.values(marks), marks: true }] : [];
    this.tracks = [...tracks, ...marked].map((track) => {
      const look = { class: track.plain ? "track plain" : "track", "aria-label": track.name };
      const size = { "--rows": Math.max(1, track.rows.length) };
      return { ...track, size, element: html("div", { ...look, ...size }) };
    });
    // The same words have the same hue, so the agent's track can be read against the teacher's.
    const texts = unique(tracks.flatMap(({ rows }) => rows.flat().map(([, , label]) => label)));
    this.hues = new Map(texts.map((text, at) => [text, HUES[at % HUES.length]]));
    put(
      byId("track-names"),
      this.tracks.map(({ name, size }) => html("div", size, name)),
    );
    const elements = this.tracks.map(({ element }) => element);
    fill(byId("tracks"), { "--length": this.length }, [elements, this.playhead]);

    const meanings = kinds.map((kind) => [kind, MARKS[kind][1]]);
    const other = isRecording ? "recording" : "teacher";
    if (disagreements.length) meanings.push(["disagreement", `disagrees with the ${other}`]);
    const key = ([kind, text]) => html("li", {}, html("i", { class: `pattern ${kind}` }), text);
    put(byId("legend"), meanings.map(key));
    this.zoom(1);
  }

  show(step) {
    this.step = step;
    this.playhead.style.translate = `${step * this.stepWidth}px`;
    if (this.magnification === 1) return;
    const offset = step * this.stepWidth - byId("scroller").scrollLeft;
    if (offset < 0 || offset + this.stepWidth > this.width) this.#centre();
  }

  zoom(factor) {
    this.width = byId("scroller").clientWidth || 1;
    const most = Math.max(1, (this.length * WIDEST_STEP) / this.width);
    this.magnification = clamp(this.magnification * factor, 1, most);
    this.stepWidth = (this.width * this.magnification) / this.length;
    byId("tracks").style.width = percent(this.magnification, 4);
    byId("tracks").classList.toggle("zoomed", this.magnification > 1);
    this.drawn = null;
    this.#centre();
    this.show(this.step);
  }

  #centre() {
    byId("scroller").scrollLeft = this.step * this.stepWidth - this.width / 2;
    this.#draw();
  }

  /** What is in sight and a little on each side, unless that is drawn already. */
  #draw() {
    const inSight = this.width / this.stepWidth;
    const first = byId("scroller").scrollLeft / this.stepWidth;
    if (this.drawn && this.drawn[0] <= first && first + inSight <= this.drawn[1]) return;
    const [from, to] = (this.drawn = [first - inSight / 4, first + 1.25 * inSight]);
    const drawn = (spans, depth, pattern) =>
      gathered(spans, from, to, NARROWEST_SPAN / this.stepWidth).map((group) =>
        this.#span(group, depth, pattern),
      );
    for (const { element, rows, bars = [], marks } of this.tracks) {
      const spans = rows.map((row, depth) => drawn(row, depth, marks));
      put(element, spans, drawn(bars, 0, true));
    }
  }

  #span({ start, stop, label, count, steps }, depth, pattern) {
    const [first, last] = [this.labels[start], this.labels[stop - 1]];
    const where = stop - start > 1 ? `steps ${first} to ${last}` : `step ${first}`;
    const title = `${label}${count > 1 ? ` and ${count - 1} more` : ""}\n${where}`;
    const place = { title, "--start": start, "--steps": stop - start, "--depth": depth };
    if (pattern) {
      const density = steps / (stop - start);
      return html("div", { ...place, class: `span pattern ${label}`, "--density": density });
    }
    const roomy = (stop - start) * this.stepWidth >= NARROWEST_LABEL;
    const look = { class: "span", "--hue": this.hues.get(label) };
    return html("div", { ...place, ...look }, roomy && words("span", null, label));
  }
}

/** The spans between two steps, with those that fit together in `least` steps made one. */
function gathered(spans, from, to, least) {
  const groups = [];
  for (let at = Math.max(0, begunBy(spans, from) - 1); spans[at]?.[0] < to; at++) {
    const [start, stop, label] = spans[at];
    const last = groups.at(-1);
    if (last && stop - last.start <= least) {
      Object.assign(last, { stop, count: last.count + 1, steps: last.steps + stop - start });
    } else groups.push({ start, stop, label, count: 1, steps: stop - start });
  }
  return groups;
}
