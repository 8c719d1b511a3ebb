// The map in the browser: gliding between figures, zoom, and models brought out.

const GLIDE_MS = 150;
const REST_MS = 150;
const ACCENT = "#D55E00";
const ROOMIEST = 1.4; // a frame that is this much larger than the picture needs can be reset

// Each model's position, from the traces that carry models; undefined for one that is not drawn.
function positions(traces) {
  const found = [];
  for (const trace of traces.filter((t) => t.customdata)) {
    trace.customdata.forEach((model, at) => {
      if (trace.x[at] !== null) found[model] = [trace.x[at], trace.y[at]];
    });
  }
  return found;
}

function between(from, to, share) {
  const blend = (a, b) => (a?.length === b.length ? b.map((v, i) => (v === null || a[i] === null ? v : a[i] + share * (v - a[i]))) : b);
  return to.map((trace) => {
    const old = from.find((t) => t.uid === trace.uid);
    return old && share < 1 ? { ...trace, x: blend(old.x, trace.x), y: blend(old.y, trace.y) } : trace;
  });
}

// Ranges widened to the shape of the plot, so that a unit is as long across as up.
function fitted({ x, y }, [width, height]) {
  const unit = Math.min(width / (x[1] - x[0]), height / (y[1] - y[0]));
  const around = ([low, high], pixels) => [(low + high - pixels / unit) / 2, (low + high + pixels / unit) / 2];
  return { x: around(x, width), y: around(y, height), unit };
}

// A "#RRGGBB" colour mixed with the page's ink, so that text in it can be read on either background.
function inked(colour, ink) {
  const parts = (text) => (text.startsWith("#") ? text.match(/\w\w/g).map((hex) => parseInt(hex, 16)) : text.match(/[\d.]+/g));
  return `rgb(${parts(colour).map((part, at) => Math.round(0.6 * part + 0.4 * parts(ink)[at]))})`;
}

class Picture {
  // `theme` is the white one of saved figures. On screen, its colours give way to the page's.
  constructor(element, theme, { onSelect = () => {}, onPaint = () => {} } = {}) {
    Object.assign(this, { element, theme, onSelect, onPaint });
    Object.assign(this, { traces: [], points: [], selected: [], found: [], listed: [], highlighted: null, zoom: null });
    this.sketch = new Sketch(element);
    this.pointing = new Pointing(this);
    this.ruler = document.createElement("canvas").getContext("2d");
    this.widths = new Map();
    this.resizer = new ResizeObserver(() => this.paintSoon());
    this.resizer.observe(element);
  }

  // `space` names the data and the axes. While it stays the same, so does the zoom.
  show(scene, space) {
    if (space !== this.space) Object.assign(this, { space, zoom: null, held: null, traces: [] });
    if (scene.models.join() !== this.scene?.models.join()) Object.assign(this, { traces: [], found: [], listed: [], highlighted: null });
    this.scene = scene;
    const [from, started] = [this.traces, performance.now()];
    const still = !from.length || document.hidden || matchMedia("(prefers-reduced-motion: reduce)").matches;
    const step = () => {
      // The first paint already moves, so that the map answers at once.
      const time = still ? 1 : Math.min(1, 0.25 + (performance.now() - started) / GLIDE_MS);
      this.traces = between(from, scene.figure.data, 1 - (1 - time) ** 2);
      this.points = positions(this.traces);
      this.paint();
      if (time < 1) this.animation = requestAnimationFrame(step);
      else if (this.gliding) this.resting = setTimeout(() => this.rest(), REST_MS);
    };
    this.stop();
    this.gliding = !still;
    step();
  }

  // No further figure has come, so Plotly takes over from the sketch.
  rest() {
    this.gliding = false;
    this.paint();
  }

  stop() {
    cancelAnimationFrame(this.animation);
    clearTimeout(this.resting);
  }

  // The frame only ever widens, to cut nothing off. If it narrowed, circles that shrink could seem to grow.
  hold(area) {
    const { data, layout } = this.scene.figure;
    const asked = { x: layout.xaxis.range, y: layout.yaxis.range };
    const now = fitted((this.held ??= asked), area);
    const edge = 2 / now.unit;
    const kept = data.filter(({ uid }) => !uid.startsWith("draw")); // one stray resample does not move it
    const inside = (axis) => kept.every((trace) => trace[axis].every((v) => v === null || (v > now[axis][0] + edge && v < now[axis][1] - edge)));
    const both = (axis) => [Math.min(this.held[axis][0], asked[axis][0]), Math.max(this.held[axis][1], asked[axis][1])];
    if (!inside("x") || !inside("y")) this.held = { x: both("x"), y: both("y") };
    this.roomy = fitted(asked, area).unit > ROOMIEST * now.unit;
    return this.held;
  }

  // A model's name and the lines of its tooltip, as elements.
  about(model) {
    const trace = this.scene.figure.data.find(({ customdata }) => customdata?.includes(model));
    const [, ...details] = trace.hovertext[trace.customdata.indexOf(model)].split("<br>").map(unescaped);
    return [made("b", { textContent: this.scene.models[model] }), ...details.map((textContent) => made("div", { textContent }))];
  }

  // All of `found` stand out, and the `listed` ones are named.
  find(found, listed) {
    Object.assign(this, { found, listed });
    this.paintSoon();
  }

  highlight(model) {
    if (model === this.highlighted) return;
    this.highlighted = model;
    this.paintSoon();
  }

  select(model, adding) {
    const name = this.scene.models[model];
    const [x, y] = this.points[model] ? this.pixel(this.points[model]) : [0, 0];
    if (x < 0 || x > this.box.w || y < 0 || y > this.box.h) this.zoom = null;
    this.choose([...(adding ? this.selected.filter((other) => other !== name) : []), name]);
  }

  toggle(model, adding) {
    const name = this.scene.models[model];
    if (this.selected.includes(name)) this.choose(adding ? this.selected.filter((other) => other !== name) : []);
    else this.select(model, adding);
  }

  choose(names) {
    this.selected = names;
    this.paintSoon();
    this.onSelect(names);
  }

  showDraw(shown) {
    this.withoutDraw = !shown;
    this.paintSoon();
  }

  resetZoom() {
    this.zoom = this.held = null;
    this.paintSoon();
  }

  save(format) {
    const { font, paper_bgcolor } = this.theme.layout;
    const figure = this.figure(this.scene.figure.data, { text: font.color, paper: paper_bgcolor, saved: true });
    return saveFigure(figure, this.theme, format, "map", this.element);
  }

  destroy() {
    this.stop();
    this.resizer.disconnect();
    this.scene = null;
    window.Plotly?.purge(this.element);
  }

  paintSoon() {
    this.queued ||= requestAnimationFrame(() => {
      this.queued = 0;
      if (this.scene && !this.gliding) this.paint();
    });
  }

  paint() {
    if (!this.element.clientWidth) return;
    const { color, backgroundColor } = getComputedStyle(this.element);
    const { data, layout } = this.figure(this.traces, { text: color, paper: backgroundColor });
    const first = !this.element.on;
    const [size, ranges] = [`${[layout.width, layout.height]}`, `${[layout.xaxis.range, layout.yaxis.range]}`];
    this.sketched = !window.Plotly || (this.gliding && size === this.plotted?.size);
    // Plotly's ticks are hidden for as long as they belong to another frame.
    this.element.classList.toggle("dkps-reframing", this.sketched && ranges !== this.plotted?.ranges);
    if (this.sketched) {
      this.sketch.draw(data, layout, this.box);
      return this.onPaint();
    }
    this.plotted = { size, ranges };
    this.sketch.remove();
    Plotly.react(this.element, data, layout, {
      displaylogo: false,
      showSendToCloud: false,
      showTips: false,
      doubleClick: false,
      modeBarButtons: [["zoom2d", "pan2d", "zoomIn2d", "zoomOut2d"]],
    });
    if (first) this.listen();
    if (`${[this.box.w, this.box.h]}` !== `${this.area}`) return this.paintSoon(); // the legend took more room
    this.onPaint();
  }

  listen() {
    this.element.on("plotly_relayout", () => {
      const { xaxis, yaxis } = this.element._fullLayout;
      this.zoom = { x: [...xaxis.range], y: [...yaxis.range] };
      this.paintSoon();
    });
    this.element.on("plotly_doubleclick", () => this.resetZoom());
  }

  // The pixels inside the axes. Plotly widens the margins for a legend.
  get box() {
    const { l, r, t, b } = this.scene.figure.layout.margin;
    return this.element._fullLayout?._size ?? { l, t, w: this.element.clientWidth - l - r, h: this.element.clientHeight - t - b };
  }

  pixel([x, y]) {
    return [(x - this.ranges.x[0]) * this.ranges.unit, (this.ranges.y[1] - y) * this.ranges.unit];
  }

  // Traces of lines hold one run of equal length for each model.
  run(trace, key, model) {
    const length = trace[key].length / this.scene.models.length;
    return trace[key].slice(model * length, (model + 1) * length);
  }

  // Places are chosen for where the glide ends, so that labels do not flicker on the way.
  places(marked, saved) {
    const { figure } = this.scene;
    const { labels, groups, size } = figure.layout.meta;
    const dots = positions(figure.data).map((point) => this.pixel(point));
    const key = JSON.stringify([dots, labels, groups, this.area, [...marked], this.found.length > 0, saved]);
    // Labels of a crowded map take no notice of its circles, so they stay while only those change.
    if (this.placed?.key === key && (this.placed.figure === figure || this.placed.places.crowded)) return this.placed.places;
    const half = (label, bold) => {
      const font = `${bold ? 700 : 400} ${size}px ${this.theme.layout.font.family}`;
      if (!this.widths.has(font + label)) this.widths.set(font + label, Object.assign(this.ruler, { font }).measureText(unescaped(label)).width);
      return [this.widths.get(font + label) / 2 + 2, 0.6 * size];
    };
    const outlines = figure.data.find(({ uid }) => uid === "outlines");
    const ring = (model) => {
      const [x, y] = ["x", "y"].map((axis) => this.run(outlines, axis, model));
      return x.flatMap((value, at) => (value === null ? [] : [this.pixel([value, y[at]])]));
    };
    const places = placeLabels({
      dots,
      rings: (function* () {
        for (const model of outlines ? dots.keys() : []) yield ring(model);
      })(),
      halves: labels.map((label, model) => half(label, marked.has(model))),
      groups: groups.map((group) => ({ ...group, half: half(group.label, true) })),
      area: this.area,
      marked,
      onlyMarked: this.found.length > 0,
      saved,
    });
    this.placed = { figure, key, places };
    return places;
  }

  figure(shown, { text, paper, saved = false }) {
    const { figure, models } = this.scene;
    const layout = structuredClone(figure.layout);
    this.area = [this.box.w, this.box.h];
    this.ranges = fitted(this.zoom ?? this.hold(this.area), this.area);
    [layout.xaxis.range, layout.yaxis.range] = [[...this.ranges.x], [...this.ranges.y]];
    Object.assign(layout, {
      template: { layout: { xaxis: this.theme.layout.xaxis, yaxis: this.theme.layout.yaxis } },
      width: this.element.clientWidth,
      height: this.element.clientHeight,
      paper_bgcolor: paper,
      plot_bgcolor: paper,
      font: { ...this.theme.layout.font, color: text },
      modebar: { bgcolor: "rgba(0,0,0,0)", color: "#8A8F98", activecolor: text },
      dragmode: this.element.layout?.dragmode ?? "zoom",
      hovermode: false,
    });

    const points = positions(shown);
    const selected = this.selected.map((name) => models.indexOf(name));
    const lit = [...new Set([...selected, saved ? null : this.highlighted])].filter((model) => points[model]);
    const links = lit.flatMap((model) => layout.meta.nearest[model].filter((other) => points[other]).map((other) => [model, other]));
    const near = selected.flatMap((model) => layout.meta.nearest[model] ?? []);
    const marked = new Set([...selected, ...near, ...this.listed].filter((model) => points[model]));
    const { places, towns } = this.places(marked, saved);
    const found = new Set([...this.found, ...selected]);
    const traces = shown
      .filter(({ uid }) => !(this.withoutDraw && uid.startsWith("draw")))
      .map((trace) => {
        if (!this.found.length) return { ...trace };
        if (!trace.customdata) return { ...trace, opacity: 0.3 };
        return { ...trace, marker: { ...trace.marker, opacity: trace.customdata.map((model) => (found.has(model) ? 1 : 0.15)) } };
      });

    const extra = (uid, settings) => ({ type: "scatter", uid, showlegend: false, ...settings });
    const lines = traces.filter(({ uid }) => ["outlines", "draw-joins"].includes(uid));
    const runs = (key) => lines.flatMap((trace) => lit.flatMap((model) => this.run(trace, key, model)));
    const named = [...places.keys()].filter((model) => points[model]);
    const anchor = (model, axis) => points[model][axis] + ((axis ? -1 : 1) * places.get(model).shift[axis]) / this.ranges.unit;
    const leaders = (axis) => named.flatMap((model) => [points[model][axis], anchor(model, axis), null]);
    const linked = (axis) => links.flatMap((ends) => [...ends.map((model) => points[model][axis]), null]);
    const rings = (uid, models, size) =>
      extra(uid, {
        mode: "markers",
        x: models.map((model) => points[model][0]),
        y: models.map((model) => points[model][1]),
        marker: { symbol: "circle-open", size, color: ACCENT, line: { width: 2 } },
      });
    const texts = (uid, all) =>
      extra(uid, {
        mode: "markers+text",
        ...Object.fromEntries(["x", "y", "text", "textposition"].map((key) => [key, all.map((one) => one[key])])),
        textfont: { size: layout.meta.size, weight: all.map(({ bold }) => (bold ? 700 : 400)), color: all.map(({ colour }) => colour) },
        marker: { size: 2, opacity: 0 },
      });
    const { x: [left], y: [, top], unit } = this.ranges;
    const data = [
      ...traces.filter((trace) => !trace.customdata),
      extra("leaders", { mode: "lines", x: leaders(0), y: leaders(1), line: { color: text, width: 0.6 } }),
      ...traces.filter((trace) => trace.customdata),
      extra("marked-lines", { mode: "lines", x: runs("x"), y: runs("y"), line: { color: ACCENT, width: 2, simplify: false, shape: "spline" } }),
      extra("nearest", { mode: "lines", x: linked(0), y: linked(1), line: { color: ACCENT, width: 2, dash: "dot" } }),
      rings("near", links.map(([, other]) => other), 13),
      rings("marked", lit, 17),
      texts("groups", [...towns].map(([{ label, colour }, [x, y]]) => (
        { x: left + x / unit, y: top - y / unit, text: label, textposition: "middle center", bold: true, colour: inked(colour, text) }
      ))),
      texts("labels", named.map((model) => (
        { x: anchor(model, 0), y: anchor(model, 1), text: layout.meta.labels[model], textposition: places.get(model).side, bold: marked.has(model), colour: text }
      ))),
    ];
    return { data, layout };
  }
}
