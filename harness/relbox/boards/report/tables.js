// Tables that sort, keep their headings in view, take one stop of the keyboard, and can be copied or saved.
//
// A column is {title, text, down, header, drawn}: whether it is text, sorts downwards first, has a node under its title,
// and is only a drawing. A cell is {text, value, order, nodes, action, className, shade}.
// It shows `nodes`, or else its `text`, and sorts by `order`, or else its `value`.

// Makes `root` one tab stop. Arrow keys, Home and End move through what `lines` returns: rows of elements.
function oneStop(root, lines) {
  lines().flat().forEach((item, index) => (item.tabIndex = index ? -1 : 0));
  root.onkeydown = (event) => {
    const rows = lines();
    const y = rows.findIndex((row) => row.includes(event.target));
    if (y < 0 || event.altKey || event.metaKey) return;
    const x = rows[y].indexOf(event.target);
    const to = {
      ArrowLeft: [y, x - 1], ArrowRight: [y, x + 1], ArrowUp: [y - 1, x], ArrowDown: [y + 1, x], Home: [y, 0], End: [y, rows[y].length - 1],
    }[event.key];
    const next = to && rows[to[0]]?.[to[1]];
    if (!next) return;
    event.preventDefault();
    $("[tabindex='0']", root).tabIndex = -1;
    next.tabIndex = 0;
    next.focus();
  };
}

function toolbar(root, items) {
  root.replaceChildren(...items);
  oneStop(root, () => [$$("button", root)]);
}

function save(name, text) {
  const href = URL.createObjectURL(new Blob([text], { type: "application/octet-stream" }));
  make("a", { href, download: name }).click();
}

function copyButton(label, text) {
  const button = make("button", { ariaLive: "polite" }, label);
  button.onclick = async () => {
    try {
      await navigator.clipboard.writeText(text());
      button.textContent = "Copied";
    } catch {
      button.textContent = "The browser refused";
    }
    setTimeout(() => (button.textContent = label), 1500);
  };
  return button;
}

const oneLine = (text) => text.replace(/[\p{Cc}\u2028\u2029]/gu, " ");
// Each takes the columns, and lines of cells of which the first holds the titles.
const WRITERS = {
  CSV: ["csv", (columns, lines) => {
    // Numbers keep every digit, and text that a spreadsheet would run as a formula gets an apostrophe.
    const field = ({ text, value }) =>
      typeof value === "number" ? value : value === null ? "" : `"${text.replace(/^(?=\s*[-+=@])/, "'").replaceAll('"', '""')}"`;
    return lines.map((line) => line.map(field).join(","));
  }],
  Markdown: ["md", (columns, lines) => {
    const row = (texts) => `| ${texts.join(" | ")} |`;
    const [header, ...body] = lines.map((line) => row(line.map(({ text }) => oneLine(text).replace(/[\\`*_[\]<>|&~$]/g, "\\$&"))));
    return [header, row(columns.map((column) => (column.text ? ":--" : "--:"))), ...body];
  }],
  LaTeX: ["tex", (columns, lines) => {
    const field = ({ text, className }) => {
      const escaped = [...oneLine(text)].map((letter) => data.latex[letter] ?? letter).join("");
      return className === "best" ? `\\textbf{${escaped}}` : escaped;
    };
    const [header, ...body] = lines.map((line) => `${line.map(field).join(" & ")} \\\\`);
    const alignment = columns.map((column) => (column.text ? "l" : "r")).join("");
    return [`\\begin{tabular}{${alignment}}`, "\\toprule", header, "\\midrule", ...body, "\\bottomrule", "\\end{tabular}"];
  }],
};

// Fills a section with a table, and returns the function that sorts it as the address says.
function showTable(id, columns, rows) {
  const key = `sort-${id}`;
  const cellNode = (cell, x) => {
    const content = cell.nodes ?? [cell.text];
    const node = make(x ? "td" : "th", `${columns[x].text ? "text" : ""} ${cell.className ?? ""}`,
      ...(cell.action ? [make("button", { onclick: cell.action }, ...content)] : content));
    if (!x) node.scope = "row";
    if (cell.shade !== undefined) node.style.setProperty("--shade", (cell.shade / 100) ** 2);
    return node;
  };
  const headings = columns.map((column) => {
    const [first, second] = (column.down ? ["down", "up"] : ["up", "down"]).map((way) => `${way}:${column.title}`);
    const onclick = () => go({ [key]: address()[key] === first ? second : address()[key] === second ? "" : first });
    const className = `${column.text ? "text" : ""} ${column.drawn ? "drawn" : ""}`;
    return make("th", { scope: "col", className }, column.drawn ? column.header : make("button", { onclick }, column.title));
  });
  const lines = rows.map((cells) => ({ cells, node: make("tr", "", ...cells.map(cellNode)) }));
  const body = make("tbody", "", ...lines.map((line) => line.node));
  const table = make("table", "", make("thead", "", make("tr", "", ...headings)), body);
  $(`#${id} .frame`).replaceChildren(table);
  oneStop(table, () => [...table.rows].map((row) => [...row.cells].map((cell) => $("button", cell) ?? cell)));

  let sorted = lines;
  const written = (format) => {
    const kept = (cells) => cells.filter((_, x) => !columns[x].drawn);
    const titles = columns.map(({ title }) => ({ text: title }));
    return `${WRITERS[format][1](kept(columns), [titles, ...sorted.map((line) => line.cells)].map(kept)).join("\n")}\n`;
  };
  const formats = Object.keys(WRITERS);
  const copy = (format) => Object.assign(copyButton(format, () => written(format)), { title: `Copy as ${format}` });
  const store = (format) => make("button", { title: `Save as ${format}`, onclick: () => save(`${id}.${WRITERS[format][0]}`, written(format)) }, format);
  toolbar($(`#${id} .tools`), [make("span", "", "Copy", ...formats.map(copy)), make("span", "", "Save", ...formats.map(store))]);

  let order = "";
  return () => {
    if (order === (address()[key] ?? "")) return;
    order = address()[key] ?? "";
    const [, way, title] = order.match(/^(up|down):(.*)$/s) ?? [];
    const x = columns.findIndex((column) => column.title === title && !column.drawn);
    const compare = ({ cells: { [x]: a } }, { cells: { [x]: b } }) => {
      if (a.value === null || b.value === null) return (a.value === null) - (b.value === null); // Gaps go last, both ways.
      return (way === "up" ? 1 : -1) * (columns[x].text ? a.text.localeCompare(b.text) : (a.order ?? a.value) - (b.order ?? b.value));
    };
    sorted = x < 0 ? lines : lines.toSorted(compare);
    body.append(...sorted.map((line) => line.node));
    headings.forEach((heading, at) => (heading.ariaSort = at !== x ? null : way === "up" ? "ascending" : "descending"));
  };
}

// Headings stick to the window. A table that is wider than the page scrolls in its own frame, and they stick to that.
function fitTables() {
  document.documentElement.style.setProperty("--bar", `${$("#filters").offsetHeight}px`);
  for (const frame of $$(".frame:has(table)")) {
    const width = frame.firstChild.offsetWidth;
    frame.classList.toggle("wide", width > frame.clientWidth + 1);
    frame.style.setProperty("--first", `${$("th", frame).offsetWidth}px`);
  }
}
