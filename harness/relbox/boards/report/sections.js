// The columns and rows of each section's table, from a view and one of its boards. All figures were ranked in Python.
const figure = ([value, text]) => ({ value, text });
const number = (value, text = String(value)) => ({ value, text });
const NOTHING = { value: null, text: "-" };
const METHOD = { title: "Method", text: true };
const count = (amount, noun) => `${amount} ${noun}${amount === 1 ? "" : "s"}`;

function methodCell(row, marks = row.marks.filter((mark) => mark === "system")) {
  const badge = (mark) => make("span", `mark ${["system", "published", "imported"].includes(mark) ? mark : "warning"}`, mark);
  return { text: row.method, nodes: [make("span", "name", row.method), ...marks.flatMap((mark) => [" ", badge(mark)])] };
}

function taskCell([name, , , perEvent]) {
  const [database, ...rest] = name.split("/");
  return { text: name, nodes: [make("span", "name", rest.join("/")), make("small", "", perEvent ? `${database}, per event` : database)] };
}

const metricCell = ([, metric, upwards]) => ({ text: metric, nodes: [make("small", "", `${metric} ${upwards ? "↑" : "↓"}`)] });

// A column of dots and bars on one scale, with labelled ticks as its heading. Each method has a line to itself.
function scale(least, most, ticks, transform = (value) => value) {
  const percent = (value) => (100 * (transform(Math.min(Math.max(value, least), most)) - transform(least))) / (transform(most) - transform(least) || 1);
  const placed = (tag, className, value, text) => make(tag, { className, style: `left: ${percent(value)}%` }, text);
  const shown = ticks.filter(([value]) => least <= value && value <= most);
  return {
    column: { title: "", drawn: true, header: make("div", "axis", ...shown.map(([value, text]) => placed("span", "", value, text))) },
    cell: (className, value, low, high) => ({
      nodes: [make("div", `track ${className}`,
        ...shown.map(([tick]) => placed("b", "", tick)),
        low !== undefined && make("span", { style: `left: ${percent(low)}%; right: ${100 - percent(high)}%` }),
        placed("i", "", value))],
    }),
  };
}

function evenTicks(least, most) {
  const step = [1, 2, 5, 10, 20, 50, 100, 200, 500, 1000, 2000].find((each) => (most - least) / each <= 5) ?? 5000;
  return Array.from({ length: 7 }, (_, at) => (Math.ceil(least / step) + at) * step).map((value) => [value, String(value)]);
}

function curveDrawing(curve, trials, most) {
  const svg = (tag, attributes) => {
    const node = document.createElementNS("http://www.w3.org/2000/svg", tag);
    for (const [name, value] of Object.entries(attributes)) node.setAttribute(name, value);
    return node;
  };
  const points = curve.map((gain, at) => `${at},${1 - gain / (most || 1)}`).join(" ");
  const drawing = svg("svg", { class: "curve", viewBox: `0 0 ${trials - 1} 1`, preserveAspectRatio: "none", role: "img", "aria-label": "Tuning curve" });
  drawing.append(svg("polygon", { points: `${points} ${curve.length - 1},1` }), svg("polyline", { points }));
  return drawing;
}

function scoreCell(view, method, task) {
  const cell = data.cells[view.methods[method].cells[task]];
  const failed = cell.failed && make("span", { className: "failed", title: `${count(cell.failed, "trial")} failed` }, " !");
  const notes = [cell.interval?.replace(" to ", "–"), cell.spread].filter(Boolean).map((text) => make("small", "", text));
  const action = () => go({ task: view.tasks[task][0], method }, { step: true, state: "dialog" });
  return { value: cell.score, text: cell.text, nodes: [make("span", "score", cell.text), failed, ...notes], action };
}

const SECTIONS = {
  ranking(view, { rows, eloRange }) {
    const elo = scale(...eloRange, evenTicks(...eloRange));
    const parts = [
      [METHOD, (row) => methodCell(row, row.marks)],
      [{ title: "#" }, (row) => number(row.position)],
      [{ title: "Elo", down: true }, (row) => ({ ...figure(row.elo), className: "strong" })],
      rows[0].interval && [{ title: "95% interval" }, (row) => ({ text: row.interval[2], order: row.interval[0] })],
      rows.length > 1 && [elo.column, (row) => elo.cell(view.methods[row.method].kind, row.elo[0], row.interval[0], row.interval[1])],
      [{ title: "Mean rank" }, (row) => ({ ...figure(row.rank), nodes: [row.rank[1], row.seeds && make("small", "", `${row.seeds} over seeds`)] })],
      [{ title: "Win rate", down: true }, (row) => figure(row.wins)],
      [{ title: "Norm. score", down: true }, (row) => figure(row.norm)],
      [{ title: "Time/task" }, (row) => figure(view.methods[row.method].seconds[0])],
    ].filter(Boolean);
    return [parts.map(([column]) => column), rows.map((row) => parts.map(([, cell]) => cell(row)))];
  },

  scores(view, { rows, beaten, standings }) {
    const line = (task, y) => rows.map((row, x) => (
      { ...scoreCell(view, row.method, y), shade: beaten[y][x], className: { b: "best", c: "close" }[standings[y][x]] }));
    return [
      [{ title: "Task", text: true }, { title: "Metric", text: true }, ...rows.map((row) => ({ title: row.method, down: true }))],
      view.tasks.map((task, y) => [taskCell(task), metricCell(task), ...line(task, y)]),
    ];
  },

  compare(view, board, [a, b]) {
    const gains = view.tasks.map(([, , upwards], y) => {
      const [first, second] = [a, b].map((method) => scoreCell(view, method, y).value);
      return ((upwards ? 100 : -100) * (first - second)) / (Math.max(first, second) || 1);
    });
    const reach = Math.max(...gains.map(Math.abs)) || 1;
    const lead = scale(-reach, reach, [[-0.7 * reach, "B better"], [0, "equal"], [0.7 * reach, "A better"]]);
    const signed = (value, unit = "") => number(value, `${value > 0 ? "+" : ""}${Number(value.toPrecision(3))}${unit}`);
    const line = (task, y) => {
      const gain = gains[y];
      const [first, second] = [a, b].map((method) => scoreCell(view, method, y));
      return [
        taskCell(task), metricCell(task),
        { ...first, className: gain > 0 ? "best" : "" }, { ...second, className: gain < 0 ? "best" : "" },
        signed(first.value - second.value), signed(gain, "%"),
        lead.cell(gain < 0 ? "behind" : "", gain, Math.min(gain, 0), Math.max(gain, 0)),
      ];
    };
    return [
      [{ title: "Task", text: true }, { title: "Metric", text: true }, { title: `A: ${a}`, down: true }, { title: `B: ${b}`, down: true },
        { title: "A - B", down: true }, { title: "A's lead (%)", down: true }, lead.column],
      view.tasks.map(line),
    ];
  },

  wins(view, { rows, winRates }) {
    const cell = (y, x) => x === y ? NOTHING : {
      ...number(winRates[y][x]),
      shade: winRates[y][x],
      action: () => (go({ a: rows[y].method, b: rows[x].method, section: "compare" }, { step: true }), visit("compare")),
    };
    return [
      [METHOD, ...rows.map((row) => ({ title: row.method, down: true }))],
      rows.map((row, y) => [methodCell(row), ...rows.map((_, x) => cell(y, x))]),
    ];
  },

  gaps(view, { rows, criticalDifference }) {
    const half = criticalDifference / 2;
    const ranks = scale(1, rows.length, evenTicks(1, rows.length));
    const line = (row) => [methodCell(row), figure(row.rank), ranks.cell(view.methods[row.method].kind, row.rank[0], row.rank[0] - half, row.rank[0] + half)];
    return [[METHOD, { title: "Mean rank" }, ranks.column], rows.map(line)];
  },

  cost(view, { rows, front }) {
    const known = rows.flatMap((row) => view.methods[row.method].seconds.map(([value]) => value)).filter((value) => value !== null);
    const ticks = [[0.1, "0.1 s"], [1, "1 s"], [10, "10 s"], [60, "1 min"], [600, "10 min"], [3600, "1 h"], [36000, "10 h"]];
    const times = scale(Math.max(Math.min(...known, 1e6) / 3, 0.01), Math.max(...known, 0.1) * 3, ticks, Math.log);
    const line = (row) => {
      const { kind, seconds } = view.methods[row.method];
      const drawing = seconds[0][0] === null
        ? { nodes: [make("small", "text", "no time recorded")] }
        : times.cell(`${kind} ${front.includes(row.method) ? "" : "hollow"}`, ...seconds.map(([value]) => value));
      return [methodCell(row), drawing, figure(row.elo), ...seconds.map(figure)];
    };
    return [[METHOD, times.column, { title: "Elo", down: true }, { title: "Mean time" }, { title: "Quickest" }, { title: "Slowest" }], rows.map(line)];
  },

  tuning(view, { rows }) {
    const curves = rows.map((row) => view.methods[row.method].curve);
    const [trials, most] = [Math.max(...curves.map((curve) => curve.length)), Math.max(0, ...curves.flat())];
    const line = (row, at) => {
      const curve = curves[at];
      if (!curve.length) return [methodCell(row), { nodes: [make("small", "text", "no tuning recorded")] }, ...Array(5).fill(NOTHING)];
      return [
        methodCell(row), { nodes: [curveDrawing(curve, trials, most)] }, number(curve.length), number(curve.at(-1), curve.at(-1).toFixed(2)),
        ...view.methods[row.method].tuned.map((tasks) => number(tasks)),
      ];
    };
    const titles = ["Trials", "Error removed (%)", "Better", "Same", "Worse"];
    const steps = evenTicks(1, trials).map(([trial]) => [trial, `trial ${trial}`]);
    return [[METHOD, scale(1, trials, steps).column, ...titles.map((title) => ({ title, down: true }))], rows.map(line)];
  },
};
