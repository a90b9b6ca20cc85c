// The world, and the observations beneath it.

class WorldPanel {
  load({ pictures, steps }) {
    this.pictures = pictures;
    this.shown = [];
    this.sprites = pictures?.sprites.map(({ name, shapes }) =>
      svg(
        "g",
        {},
        name && svg("title", {}, name),
        shapes.map((shape) => svg(...shape)),
      ),
    );
    put(byId("world")).toggleAttribute("hidden", !pictures);
    byId("caption").hidden = !pictures?.frames.some((frame) => frame.caption);
    byId("world-panel").classList.toggle("bare", !pictures);

    const names = unique(steps.flatMap((shown) => Object.keys(shown.readings)));
    this.readings = names.map((name) =>
      reading(
        name,
        steps.map((each) => each.readings[name]),
      ),
    );
    put(
      byId("readings"),
      this.readings.map(({ element }) => element),
    );
  }

  show(step) {
    for (const each of this.readings) each.show(step);
    if (!this.pictures) return;
    const { box, layers, caption } = this.pictures.frames[step];
    const world = byId("world");
    world.setAttribute("viewBox", box.join(" "));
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
    const copy = this.sprites[sprite].cloneNode(true);
    copy.setAttribute("transform", `translate(${x} ${y})`);
    return copy;
  }
}

/** One observed value through the episode. Numbers that vary are plotted. */
function reading(name, values) {
  const numbers = [...values.entries()].filter(([, value]) => typeof value === "number");
  const current = html("dd");
  const cursor = svg("line", { y1: 0, y2: 1 });
  let plot = null;
  const [low, high] = extent(numbers.map(([, value]) => value));
  if (high > low) {
    const height = (value) => (high - value) / (high - low);
    plot = svg(
      "svg",
      { viewBox: `0 0 ${values.length - 1} 1`, preserveAspectRatio: "none" },
      svg("title", {}, `from ${figure(low)} to ${figure(high)}`),
      svg("polyline", { points: numbers.map(([step, value]) => [step, height(value)]).join(" ") }),
      cursor,
    );
  }
  return {
    element: html("div", { class: plot && "plotted" }, html("dt", {}, name), plot, current),
    show(step) {
      const value = values[step] ?? "";
      current.textContent = typeof value === "number" ? figure(value) : value;
      cursor.setAttribute("transform", `translate(${step})`);
    },
  };
}
