// Switches boards, filters tasks and shows a score's runs. Text from records only ever becomes text nodes.
const details = JSON.parse(document.getElementById("details").textContent);
const dialog = document.querySelector("dialog");
const all = (selector) => document.querySelectorAll(selector);

function make(tag, className, ...children) {
  const node = Object.assign(document.createElement(tag), { className });
  node.append(...children);
  return node;
}

function pairs(className, values) {
  const pair = ([name, text]) => make("div", "", make("dt", "", name), make("dd", "", text));
  return make("dl", className, ...Object.entries(values).map(pair));
}

function shown(value) {
  if (typeof value === "number" && !Number.isInteger(value)) return String(Number(value.toPrecision(4)));
  return typeof value === "string" ? value : JSON.stringify(value);
}

function trialRow([index, validation, test, time, config, error], selected) {
  const roles = [index === 0 && "default", index === selected && "chosen"].filter(Boolean).join(", ");
  const settings = Object.entries(config).map(([name, value]) => `${name}=${shown(value)}`).join("  ");
  const scores = [validation, test].map((score) => (score === null ? "" : score.toPrecision(4)));
  const cells = [`${index} ${roles}`, ...scores, time, [settings, error].filter(Boolean).join("\n")];
  const className = error ? "error" : index === selected ? "selected" : "";
  return make("tr", className, ...cells.map((text) => make("td", "", text)));
}

function runSection(run, index) {
  const section = make("details", "", make("summary", "", run.title));
  section.open = index === 0;
  if (run.command) section.append(make("pre", "", run.command));
  section.append(pairs("facts", run.facts));
  if (run.trials.length) {
    const headings = ["Trial", "Validation", "Test", "Time", "Configuration"].map((text) => make("th", "", text));
    const body = make("tbody", "", ...run.trials.map((trial) => trialRow(trial, run.selected)));
    section.append(make("div", "scroll", make("table", "trials", make("thead", "", make("tr", "", ...headings)), body)));
  }
  return section;
}

// The address names the open score, so that it can be sent to someone.
function showScore() {
  const [, task, method] = location.hash.match(/^#score-(\d+)-(\d+)$/) ?? [];
  const score = details[task]?.[method];
  if (!score) return dialog.close();
  document.getElementById("detail-title").textContent = `${score.method} on ${score.task}`;
  document.getElementById("detail").replaceChildren(pairs("totals", score.figures), ...score.runs.map(runSection));
  if (!dialog.open) dialog.showModal();
}

function offer(key, targets, isShown) {
  const buttons = all(`button[data-${key}]`);
  for (const button of buttons) {
    button.onclick = () => {
      const choice = button.dataset[key];
      for (const other of buttons) other.setAttribute("aria-pressed", other.dataset[key] === choice);
      for (const target of all(targets)) target.hidden = !isShown(target.dataset, choice);
    };
  }
}

offer("show", "[data-board]", (data, choice) => data.board === choice);
offer("metric", "tr[data-metric]", (data, choice) => !choice || data.metric === choice);
document.getElementById("close").onclick = () => dialog.close();
dialog.onclick = (event) => event.target === dialog && dialog.close();
dialog.onclose = () => dialog.open || history.replaceState(null, "", location.pathname + location.search);
addEventListener("hashchange", showScore);
showScore();
