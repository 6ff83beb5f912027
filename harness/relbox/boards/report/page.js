// Shows the view that the address names.
const drawn = {};

// Draws a part of the page only if what it depends on has changed, which keeps its focus and scroll position.
function when(part, dependencies, draw) {
  const key = JSON.stringify(dependencies);
  if (drawn[part]?.key !== key) drawn[part] = { key, result: draw() };
  return drawn[part].result;
}

// `options` holds a value, a text and whether it is disabled. A menu with nothing to choose is hidden.
function offer(name, options, chosen) {
  const select = $(`select[name=${name}]`);
  when(`menu ${name}`, options, () => select.replaceChildren(...options.map(([value, text, disabled]) => make("option", { value, disabled }, text))));
  select.value = chosen;
  select.parentNode.hidden = options.length < 2;
  select.onchange = () => go({ [name]: select.value, ...(name === "scope" && { database: "", kind: "" }) }, { step: true });
}

function chooseView(asked) {
  const find = (...names) => data.choices.find((choice) => names.every((name, at) => choice[at] === name));
  const exact = find(asked.scope ?? "", asked.database ?? "", asked.kind ?? "");
  const [scope, database, kind, place] = exact ?? data.choices[0];
  const values = (at) => [...new Set(data.choices.filter((choice) => choice[0] === scope).map((choice) => choice[at]))];
  offer("database", values(1).map((name) => [name, name || "All", !find(scope, name, kind)]), database);
  offer("kind", values(2).map((name) => [name, data.kinds[name] ?? "All", !find(scope, database, name)]), kind);
  offer("scope", [["", "Sealed"], ["unsealed", "Unsealed"]].filter(([name]) => find(name)), scope);
  return [place, Boolean(exact)];
}

function showWords(view, board) {
  $("#summary").textContent = view.summary;
  $("#answers").replaceChildren(...Object.entries(board.answers).map(([question, [headline, text]]) =>
    make("div", "card", make("h2", "", question), make("strong", "", headline), make("p", "", text))));
  toolbar($("#apart"), view.apart.map(([name, title, leader]) =>
    make("button", { onclick: () => go(name === "unsealed" ? { scope: name } : { kind: name }, { step: true }) },
      `${title} have a board of their own, with ${leader} on top →`)));
  const withCode = (text) => text.split("`").map((part, at) => (at % 2 ? make("code", "", part) : part));
  $("#notes").replaceChildren(...view.notes.map(([text, command]) => make("li", "", ...withCode(text), command && make("pre", "", command))));
  $("#anchor").textContent = `${board.anchor ? `The baseline ${board.anchor}` : "The mean"} is set to 1000.`;
  $("#disagreement").textContent = board.disagreement;
  const cells = board.rows.flatMap((row) => view.methods[row.method].cells).map((place) => data.cells[place]);
  const some = (name) => cells.some((cell) => cell[name]);
  $("#score-legend").textContent = [
    some("interval") && "Under a score is its 95% interval from resampling entities; if that holds the best score, the score is underlined.",
    some("spread") && "± is the standard deviation over seeds.",
    some("failed") && "! marks failed trials.",
    some("recorded") ? "Select a score for its details and, if it was run here, the command that reproduces it." : "Select a score for what is known of it.",
  ].filter(Boolean).join(" ");
}

function choosePair(asked, view, board) {
  const names = board.rows.map((row) => row.method);
  const a = names.includes(asked.a) ? asked.a : names.find((name) => name !== asked.b) ?? names[0];
  const b = names.includes(asked.b) ? asked.b : names.find((name) => name !== a) ?? a;
  for (const [menu, chosen] of [["a", a], ["b", b]]) offer(menu, names.map((name) => [name, name]), chosen);
  const [won, lost] = [[a, b], [b, a]].map(([first, second]) => board.tasksWon[names.indexOf(first)][names.indexOf(second)]);
  $("#verdict").textContent =
    `${a} beats ${b} on ${count(won, "task")}, loses on ${lost} and ties on ${view.tasks.length - won - lost}. ${data.verdicts[`${won}-${lost}`]}`;
  return [a, b];
}

function render() {
  const asked = address();
  const [place, exists] = chooseView(asked);
  const view = data.views[place];
  const boardName = asked.board === "models" && view.boards.models ? "models" : "all";
  const board = view.boards[boardName];
  offer("board", [["", "Models and systems"], ["models", "Models"]].slice(0, view.boards.models ? 2 : 1), boardName === "all" ? "" : boardName);
  document.documentElement.dataset.theme = asked.theme ?? "";
  when("words", [place, boardName], () => showWords(view, board));
  const pair = choosePair(asked, view, board);
  for (const [id, table] of Object.entries(SECTIONS)) {
    $(`#${id}`).hidden = $(`nav [value=${id}]`).disabled = board.rows.length < 2 && ["compare", "wins", "gaps"].includes(id);
    const sort = when(id, [place, boardName, id === "compare" && pair], () => showTable(id, ...table(view, board, pair)));
    sort();
  }
  fitTables();
  const task = view.tasks.findIndex(([name]) => name === asked.task);
  const score = Object.hasOwn(view.methods, asked.method) ? view.methods[asked.method].cells[task] : undefined;
  showScore(score, `${asked.method} on ${asked.task}`);
  $("#notice").textContent = !exists ? "This report has no such database or kind of task, so it shows them all."
    : (asked.task || asked.method) && score === undefined ? `This board has no score of ${asked.method} on ${asked.task}.` : "";
}

function visit(id) {
  $(`#${id} table [tabindex='0']`).focus({ preventScroll: true });
  $(`#${id}`).scrollIntoView();
}

function switchTheme() {
  const dark = (address().theme ?? (matchMedia("(prefers-color-scheme: dark)").matches ? "dark" : "light")) === "dark";
  go({ theme: dark ? "light" : "dark" });
}

$("nav").append(
  ...Object.keys(SECTIONS).map((id) => make("button", { value: id, onclick: () => (go({ section: id }), visit(id)) }, $(`#${id} h2`).textContent)),
  make("button", { id: "theme", onclick: switchTheme }, "Light or dark"));
oneStop($("nav"), () => [$$("nav button:enabled")]);
toolbar($("#drawings"), data.drawings.map((name) => make("button", { onclick: async () => save(name, (await bulk()).drawings[name]) }, name)));
addEventListener("popstate", render);
addEventListener("resize", fitTables);
// Paper cannot scroll, so a wide table shrinks to the width of a landscape page.
addEventListener("beforeprint", () => {
  for (const table of $$(".frame table")) {
    table.style.width = "min-content";
    table.style.setProperty("--zoom", Math.min(1, 940 / table.offsetWidth));
    table.style.width = "";
  }
});
render();
if (Object.hasOwn(SECTIONS, address().section)) $(`#${address().section}`).scrollIntoView();
