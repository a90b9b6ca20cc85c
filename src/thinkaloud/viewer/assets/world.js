// The world with the notes and observed values beneath it, and the plots of a continuous action.

const MOST_COLUMNS = 300; // of a plot, each of which keeps its least and its greatest value
// A plot is stretched to fit, but from near its true size, or Chromium may paint it blurred.
const [PLOT_WIDTH, PLOT_HEIGHT] = [500, 50];

class WorldPanel {
  load(details, pictures) {
    const { steps, readings, actionValues, recordedValues } = details;
    Object.assign(this, { steps, pictures, shown: [], sprites: [] });
    this.noteNames = unique(steps.flatMap(({ notes = {} }) => Object.keys(notes)));
    put(byId("world")).toggleAttribute("hidden", !pictures);
    byId("caption").hidden = !pictures?.frames.some((frame) => frame.caption);

    const row = (name, ...series) => valueRow(name, series.filter(Boolean), steps.length);
    const observed = readings.map(([name, values]) => row(name, values));
    const acted = actionValues.map(([name, values], at) => row(name, values, recordedValues[at]));
    this.rows = [...observed, ...acted];
    const elements = (rows) => rows.map(({ element }) => element);
    put(byId("readings"), elements(observed));
    put(byId("action-values"), elements(acted));
    byId("decision").classList.toggle("plots", acted.length > 0);
    byId("acted-key").hidden = !recordedValues.length;
    byId("world-panel").classList.toggle("bare", !pictures);
    byId("world-panel").classList.toggle(
      "plots",
      observed.some(({ plotted }) => plotted),
    );
  }

  show(step) {
    for (const each of this.rows) each.show(step);
    const { notes = {} } = this.steps[step];
    const chips = this.noteNames.map((name) => chip(name, notes[name] ?? "–"));
    put(byId("notes"), chips, markBadges(this.steps[step], "observation"));
    const { box, layers = [], caption } = this.pictures?.frames[step] ?? {};
    const world = byId("world");
    if (box) world.setAttribute("viewBox", box.join(" "));
    while (world.children.length > layers.length) world.lastChild.remove();
    layers.forEach((layer, depth) => {
      if (this.shown[depth] === layer) return;
      const group = world.children[depth] ?? world.appendChild(svg("g"));
      put(
        group,
        this.pictures.layers[layer].map((placed) => this.#place(...placed)),
      );
    });
    this.shown = layers;
    byId("caption").textContent = caption;
  }

  #place(sprite, x, y) {
    const { name, shapes } = this.pictures.sprites[sprite];
    const parts = () => [name && svg("title", {}, name), shapes.map((shape) => svg(...shape))];
    const copy = (this.sprites[sprite] ??= svg("g", {}, parts())).cloneNode(true);
    copy.setAttribute("transform", `translate(${x} ${y})`);
    return copy;
  }
}

/** One value through the episode, and maybe the recorded one beside it. Numbers that vary are plotted. */
function valueRow(name, series, length) {
  const points = series.map((values) => thinnedPoints(values, length));
  const [low, high] = extent(points.flat().map(([, value]) => value));
  const plotted = high > low && length > 1;
  const kinds = ["own", "recorded"];
  // Room for the longest value, so that nothing shifts during play.
  const digits = series.map((values) => Math.max(...values.map((it) => String(it).length)));
  const texts = digits.map((count, at) =>
    html("dd", { class: kinds[at], dir: "auto", "--digits": count }),
  );
  const cursor = html("i");
  const line = (each, at) => {
    const placed = each.map(([step, value]) => [
      (PLOT_WIDTH * step) / (length - 1),
      (PLOT_HEIGHT * (high - value)) / (high - low),
    ]);
    return svg("polyline", { class: kinds[at], points: placed.join(" ") });
  };
  const box = { viewBox: `0 0 ${PLOT_WIDTH} ${PLOT_HEIGHT}`, preserveAspectRatio: "none" };
  const plot =
    plotted &&
    html(
      "dd",
      { class: "plot", title: `from ${low} to ${high}` },
      svg("svg", box, points.map(line).reverse()),
      cursor,
    );
  const look = { class: plotted ? "plotted" : "chip", "--digits": digits[0] + (digits[1] ?? 0) };
  return {
    plotted,
    element: html("div", look, words("dt", null, name), texts, plot),
    show(step) {
      series.forEach((values, at) => (texts[at].textContent = values[step] ?? "–"));
      cursor.style.translate = percent(step / (length - 1), 3);
    },
  };
}

function thinnedPoints(values, length) {
  const points = [...values.entries()].filter(([, value]) => typeof value === "number");
  const columns = Map.groupBy(points, ([step]) => Math.floor((step * MOST_COLUMNS) / length));
  return [...columns.values()].flatMap((column) => {
    const ends = extent(column.map(([, value]) => value));
    const kept = unique(ends.map((end) => column.find(([, value]) => value === end)));
    return kept.sort((a, b) => a[0] - b[0]);
  });
}
