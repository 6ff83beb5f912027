// The dialog with a score's runs. It is open whenever the address names a task and a method.
const dialog = $("dialog");

function pairs(className, values) {
  const pair = ([name, text]) => make("div", "", make("dt", "", name), make("dd", "", text));
  return make("dl", className, ...Object.entries(values).map(pair));
}

function trialTable({ trials, selected }) {
  const row = ([index, validation, test, time, config, error]) => {
    const roles = [index === 0 && "default", index === selected && "chosen"].filter(Boolean).join(", ");
    const texts = [`${index} ${roles}`, validation, test, time, [config, error].filter(Boolean).join("\n")];
    return make("tr", error ? "error" : index === selected ? "selected" : "", ...texts.map((text) => make("td", "", text)));
  };
  const headings = ["Trial", "Validation", "Test", "Time", "Configuration"].map((text) => make("th", "", text));
  return make("table", "trials", make("thead", "", make("tr", "", ...headings)), make("tbody", "", ...trials.map(row)));
}

function runSection(run, index) {
  const [command, hint] = run.reproduce ?? [];
  const gain = run.curve.at(-1);
  return make("details", { open: index === 0 },
    make("summary", "", run.title),
    command && make("div", "command", make("pre", "", command), copyButton("Copy", () => command)),
    hint && make("small", "", hint),
    pairs("facts", run.facts),
    run.curve.length > 1 && make("figure", "", curveDrawing(run.curve, run.curve.length, gain),
      make("small", "", `Over ${run.curve.length} trials, tuning removed ${gain}% of the validation error.`)),
    run.trials.length && trialTable(run));
}

// `place` is the score's in `data.cells`, or undefined for none.
async function showScore(place, title) {
  const wanted = location.hash;
  if (place === undefined) return dialog.close();
  const score = (await bulk()).details[place];
  if (location.hash !== wanted) return;
  $("#detail-title").textContent = title;
  $("#detail").replaceChildren(pairs("totals", score.figures), ...score.runs.map(runSection));
  if (!dialog.open) dialog.showModal();
  dialog.scrollTop = 0;
}

$("#close").onclick = () => dialog.close();
dialog.onclick = (event) => event.target === dialog && dialog.close();
// Closing undoes the step that opened the dialog, so that Back does not lead to the same view again.
dialog.onclose = () => {
  if (dialog.open || !address().task) return;
  if (history.state === "dialog") history.back();
  else go({ task: "", method: "" });
};
