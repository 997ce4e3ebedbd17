// The page of one run.
const isJudged = (test) => test.outcome !== "not_run" && test.outcome !== "unjudged";
const isFailure = (test) => isJudged(test) && test.outcome !== "pass";
const quoted = (word) => /^[\w@%+=:,./-]+$/.test(word) ? word : `'${word.replaceAll("'", "'\\''")}'`;

function caseBody(test) {
  const entry = test.entry;
  return facts([
    ["Message", pre(test.message)],
    ["Manifest", entry ? [el("code", {}, `${entry.file}:${entry.line || 0}  ${entry.text || ""}`),
      el("div", {}, entry.reason, " ", entry.issue && link(entry.issue))] : isFailure(test) && "No entry matches."],
    ["Not excused", test.remark],
    ["Judged", test.judged < 1 && `${Math.floor(1000 * test.judged) / 10}% of the output elements`],
    ["Would pass at", test.needs && `rtol ${test.needs.rtol}, atol ${test.needs.atol}`],
    ["Where", errorMap(test.error_map)],
    ["Uses", test.ops && `${test.ops.join(", ")} on ${(test.types || []).join(", ")} at opset ${test.opset || "?"}`],
    ["Notes", pre((test.notes || []).join("\n"))],
    ["Last words", pre(test.log)],
    ["Repeat", test.folder && pre(["assay", "test", test.folder, ...data.repeat_flags].map(quoted).join(" "))],
  ]);
}

const caseRow = (test, open) => fold([
  badge(test.class), name(test.name), ![test.class, "pass"].includes(test.outcome) && badge(test.outcome),
  test.judged > 0 && badge("partly judged", "warn"), test.flaky && badge("flaky"),
  test.expired && badge("expired"), test.change && test.change !== test.class && badge(test.change), dim(test.message),
], () => caseBody(test), open);
const caseList = (tests, opened = 0) => paged(tests, (test, i) => caseRow(test, i < opened), 15);

const everything = searchable(data.cases,
  (test) => [test.name, test.message, test.entry?.reason, ...test.ops || []].join(" "),
  {class: (t) => t.class, outcome: (t) => t.outcome, change: (t) => t.change, operator: (t) => t.ops || [],
    type: (t) => t.types || []}, caseRow);

// A case of many operators does not say which of them failed, so it counts only where there are no others.
function heatCells() {
  const computing = (test) => test.ops.length > 1 ? test.ops.filter((op) => op !== "Constant") : test.ops;
  const known = data.cases.filter((test) => test.ops && isJudged(test));
  const single = known.filter((test) => computing(test).length === 1);
  const rows = new Map();
  for (const test of single.length ? single : known) {
    for (const op of computing(test)) {
      if (!rows.has(op)) rows.set(op, new Map());
      for (const type of test.types || []) {
        const cell = rows.get(op).get(type) || {total: 0, failed: 0, regressed: false};
        rows.get(op).set(type, {total: cell.total + 1, failed: cell.failed + isFailure(test),
          regressed: cell.regressed || test.class === "regression"});
      }
    }
  }
  return rows;
}

function heatTable(rows) {
  const types = [...new Set(rows.flatMap(([, cells]) => [...cells.keys()]))].sort(new Intl.Collator("en", {numeric: true}).compare);
  const heatCell = (op, type, cell) => !cell ? el("td") : el("td", {
    class: cell.regressed ? "bad" : cell.failed ? "warn" : "good", style: `--share: ${18 + 45 * cell.failed / cell.total}%`,
    title: `${op}, ${type}: ${cell.failed} of ${cell.total} fail`, onclick: () => everything.choose({operator: op, type}),
  }, `${cell.total - cell.failed}/${cell.total}`);
  return el("table", {class: "heat"}, el("thead", {}, el("tr", {}, el("th"), types.map((type) => el("th", {}, type)))),
    el("tbody", {}, rows.map(([op, cells]) =>
      el("tr", {}, el("th", {}, op), types.map((type) => heatCell(op, type, cells.get(type)))))));
}

function heatMap() {
  const all = [...heatCells()].sort(([a], [b]) => a.localeCompare(b));
  const failing = all.filter(([, cells]) => [...cells.values()].some((cell) => cell.failed));
  if (!all.length) return;
  const holder = el("div", {class: "scroll"}, heatTable(failing.length ? failing : all));
  const toggle = el("input", {type: "checkbox",
    onchange: () => holder.replaceChildren(heatTable(toggle.checked ? all : failing))});
  section("Operators by type", el("p", {class: "dim"}, "Passes over cases. Red holds a regression, amber a listed failure. ",
    failing.length > 0 && el("label", {}, toggle, " Show the operators that pass too")), holder);
}

page.append(
  tiles(["regression", "fixed", "passing", "unsupported", "disabled", "unjudged", "skipped"]
    .filter((key) => data.counts[key] || key === "regression")
    .map((key) => [key === "regression" ? "regressions" : key, data.counts[key], data.counts[key] ? TONES[key] : "plain"])),
  el("p", {class: "dim"}, [data.started, data.seconds && `${data.seconds.toFixed(1)} s`, `assay ${data.assay_version}`,
    data.shards > 1 && `shard ${data.shard} of ${data.shards}`,
    data.manifests.length ? data.manifests.join(", ") : "no manifest"].filter(Boolean).join(" \u00b7 ")));

for (const [title, belongs, opened] of [
  ["Regressions", (test) => test.class === "regression", 1],
  ["Fixed", (test) => test.class === "fixed" || test.change === "fixed"],
  ["Unjudged", (test) => test.class === "unjudged"],
  ["Expired entries", (test) => test.expired],
  ["Failing differently", (test) => test.change === "fails_differently"],
  ["New tests", (test) => test.change === "new"],
]) {
  const tests = data.cases.filter(belongs);
  if (tests.length) section(`${title} (${tests.length})`, caseList(tests, opened));
}
if (data.vanished.length) section(`Vanished tests (${data.vanished.length})`, pre(data.vanished.join("\n")));
if (data.causes.length) {
  section("Failures by cause", paged(data.causes, (cause) => fold(
    [badge(`${cause.tests.length}`), name(cause.title), dim(cause.message)],
    () => caseList(cause.tests.map((i) => data.cases[i]))), 10));
}
heatMap();
section("All cases", everything);
