// Where the names go, by the rules of dkps_core/plots/label_positions.py. Plotly never moves a label.
// Lengths are in pixels, with y running down.

const CROWDED = 30; // models, above which labels stay near their dots, and may lie on regions
const LONE_PX = 14;
const MOST_TRIED = 250; // models, the loneliest first; the rest lie too deep in the crowd
const NEAR_PX = 48;
const DOT_PX = 6;
const GAP_PX = 2.25; // from the end of a label's line to its text
const TURNING_COST_PX = 22;
const CELL_PX = 2;
const [DOTS, REGIONS, TEXT, LINES] = [1, 2, 4, 8];
const INK = DOTS | TEXT | LINES;
const ANGLES = Array.from({ length: 24 }, (_, at) => (at * Math.PI) / 12);

// What lies on each cell of the plot.
class Board {
  constructor([width, height]) {
    Object.assign(this, { width, height, across: Math.ceil(width / CELL_PX) + 1, down: Math.ceil(height / CELL_PX) + 1 });
    this.cells = new Uint8Array(this.across * this.down);
  }

  // Whether `visit` holds for any cell of a box, given by its middle and half its size.
  some([x, y], [w, h], visit) {
    const cell = (value, most) => Math.max(0, Math.min(most - 1, Math.floor(value / CELL_PX)));
    const [left, right] = [cell(x - w, this.across), cell(x + w, this.across)];
    for (let row = cell(y - h, this.down), last = cell(y + h, this.down); row <= last; row++) {
      for (let column = left; column <= right; column++) if (visit(row * this.across + column)) return true;
    }
    return false;
  }

  holds(middle, half, marks) {
    return this.some(middle, half, (at) => this.cells[at] & marks);
  }

  mark(middle, half, mark) {
    this.some(middle, half, (at) => void (this.cells[at] |= mark));
  }

  // A region is convex, so each row of cells meets it in one run.
  fill(ring) {
    const runs = new Map();
    ring.slice(1).forEach(([x, y], at) => {
      const [x0, y0] = ring[at];
      const rows = [y0, y].map((value) => Math.floor(value / CELL_PX));
      for (let row = Math.max(0, Math.min(...rows)); row <= Math.min(this.down - 1, Math.max(...rows)); row++) {
        const [left, right] = runs.get(row) ?? [x, x];
        runs.set(row, [Math.min(left, x0, x), Math.max(right, x0, x)]);
      }
    });
    for (const [row, [left, right]] of runs) this.mark([(left + right) / 2, row * CELL_PX], [(right - left) / 2, 0], REGIONS);
  }

  // The best free place for a label: near its dot, and away from the other dots.
  take([x, y], half, away, [longest, textBarred, lineBarred]) {
    const choices = [];
    for (let reach = DOT_PX + 1; reach < longest; reach += 8) {
      for (const angle of ANGLES) choices.push([reach - TURNING_COST_PX * Math.cos(angle - away), reach, angle]);
    }
    for (const [, reach, angle] of choices.sort((a, b) => a[0] - b[0])) {
      const [dx, dy] = [Math.cos(angle), Math.sin(angle)];
      const side = [dx, dy].map((part) => (Math.abs(part) > 0.4 ? Math.sign(part) : 0));
      const middle = [x + reach * dx + side[0] * (half[0] + GAP_PX - 1), y + reach * dy + side[1] * (half[1] + GAP_PX - 1)];
      if (middle[0] < half[0] || middle[1] < half[1] || middle[0] + half[0] > this.width || middle[1] + half[1] > this.height) continue;
      if (this.holds(middle, half, textBarred)) continue;
      const line = [];
      for (let along = DOT_PX + 4; along < reach; along += CELL_PX) line.push([x + along * dx, y + along * dy]);
      if (line.some((point) => this.holds(point, [0, 0], lineBarred))) continue;
      this.mark(middle, half, TEXT);
      for (const point of line) this.mark(point, [1, 1], LINES);
      return { shift: [reach * dx, reach * dy], middle, side: `${["top", "middle", "bottom"][side[1] + 1]} ${["left", "center", "right"][side[0] + 1]}` };
    }
    return null;
  }
}

// For each model's label that fits: its side, and its anchor's shift from the dot. For each group's: its middle.
// `marked` models go first, and with `onlyMarked` go alone. Then come the larger groups, as towns do before streets.
// A `saved` figure keeps its labels off the regions at the price of longer lines.
function placeLabels({ dots, rings, halves, groups, area, marked, onlyMarked, saved }) {
  const board = new Board(area);
  const shown = dots.flatMap(([x, y], model) => (x >= 0 && x <= area[0] && y >= 0 && y <= area[1] ? [model] : []));
  const crowded = shown.length > CROWDED;
  if (!crowded) for (const ring of rings) board.fill(ring);
  const [room, away] = [[], []];
  for (const i of shown) {
    board.mark(dots[i], [DOT_PX - 1, DOT_PX - 1], DOTS);
    let [least, x, y] = [Infinity, 0, 0];
    for (const k of shown) {
      if (k === i) continue;
      const [dx, dy] = [dots[i][0] - dots[k][0], dots[i][1] - dots[k][1]];
      const square = dx * dx + dy * dy;
      least = Math.min(least, square);
      x += dx / Math.max(square, LONE_PX ** 2);
      y += dy / Math.max(square, LONE_PX ** 2);
    }
    [room[i], away[i]] = [Math.sqrt(least), Math.atan2(y, x)];
  }

  // The longest line, and what the text and the line may not cross: from the best case to the last resort.
  // In a crowd, hardly any line can miss the dots.
  const longest = saved || crowded ? 260 : 100;
  const tries = [...[INK, TEXT | LINES, TEXT].slice(crowded).map((line) => [longest, INK | REGIONS, line]), [260, INK, TEXT]];
  const [places, towns] = [new Map(), new Map()];
  const place = (model) => {
    for (const rules of marked.has(model) || !crowded ? tries : [[NEAR_PX, INK, INK], [NEAR_PX, INK, TEXT | LINES]]) {
      const found = board.take(dots[model], halves[model], away[model], rules);
      if (found) return places.set(model, found);
    }
  };
  const placeGroup = (group) => {
    const own = group.models.filter((model) => room[model] !== undefined);
    const median = (axis) => own.map((model) => dots[model][axis]).sort((a, b) => a - b)[own.length >> 1];
    const found = own.length > 1 && board.take([median(0), median(1)], group.half, -Math.PI / 2, [NEAR_PX, INK, 0]);
    if (found) towns.set(group, found.middle);
  };
  shown.sort((i, k) => (crowded ? room[k] - room[i] : room[i] - room[k]));
  shown.filter((model) => marked.has(model)).forEach(place);
  if (!onlyMarked) {
    groups.filter(({ models }) => models.length > 2).forEach(placeGroup);
    shown.filter((model) => !marked.has(model)).slice(0, MOST_TRIED).forEach(place);
    groups.filter(({ models }) => models.length <= 2).forEach(placeGroup);
  }
  return { places, towns, crowded };
}
