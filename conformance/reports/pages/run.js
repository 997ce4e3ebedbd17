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
    ["Why the entry does not apply", test.remark],
    ["Judged", test.judged < 1 && `${Math.floor(1000 * test.judged) / 10}% of the output elements`],
    ["Passes with", test.passes_with && el("code", {}, test.passes_with)],
    ["Would pass at", test.needs && `rtol ${test.needs.rtol}, atol ${test.needs.atol}`],
    ["Where", errorMap(test.error_map)],
    ["Uses", test.ops && `${test.ops.join(", ")} on ${(test.types || []).join(", ")} at opset ${test.opset || "?"}`],
    ["Notes", pre((test.notes || []).join("\n"))],
    ["Backend output", pre(test.log)],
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

// A group opens on its smallest case.
const groupRow = (group, open) => fold([
  el("span", {class: "count"}, group.cases.length), el("span", {class: "name group"}, group.title),
  group.broke > 0 && badge(`${group.broke} broke`, "bad"), group.passes_with && badge(`passes with ${group.passes_with}`, "info"),
  dim(group.gist), el("code", {class: "example"}, data.cases[group.cases[0]].name),
], () => caseList(group.cases.map((i) => data.cases[i]), 1), open);

function failureSection(part, tag, open) {
  part.element = el("section", {}, el(tag, {}, part.heading, " ", dim(part.tally)),
    paged(part.groups, (group, i) => groupRow(group, open && i === 0), part.is_bug ? 6 : 4));
  return part.element;
}

function supportTable(rows) {
  const types = support.types.filter((type) => rows.some((row) => Object.hasOwn(row.cells, type)));
  function cell(row, type) {
    if (!Object.hasOwn(row.cells, type)) return el("td");
    const [passed, total, hasBug] = row.cells[type];
    return el("td", {
      class: hasBug ? "bad" : passed === total ? "good" : passed ? "warn" : "plain",
      title: `${row.op}, ${type}: ${passed} of ${total} pass`, onclick: () => everything.choose({operator: row.op, type}),
    }, passed === total ? "yes" : passed ? `${passed}/${total}` : "no");
  }
  return el("table", {class: "heat"},
    el("thead", {}, el("tr", {}, el("td", {}, "Operator"), el("td", {}, "Opsets"), types.map((type) => el("th", {}, type)))),
    el("tbody", {}, rows.map((row, i) => el("tr", {}, el("th", {}, rows[i - 1]?.op !== row.op && row.op),
      el("th", {class: "dim"}, row.opsets.join(", ")), types.map((type) => cell(row, type))))));
}

function supportMatrix() {
  const holder = el("div", {class: "scroll"});
  const box = el("input", {type: "text", placeholder: "Operator", "aria-label": "Operator", oninput: update});
  const toggle = el("input", {type: "checkbox", onchange: update});
  function update() {
    holder.replaceChildren(supportTable(support.rows.filter((row) => row.op.toLowerCase().includes(box.value.trim().toLowerCase()) &&
      (!toggle.checked || Object.values(row.cells).some(([, , hasBug]) => hasBug)))));
  }
  update();
  section("Support matrix", el("p", {class: "dim"}, "A cell shows how many of an operator's cases with an input or output of that type pass: all (yes), some or none (no). ",
    "Red marks a wrong answer, a crash or a hang. Click a cell for its cases. The same table is in support.md."),
  el("div", {class: "controls"}, box, el("label", {}, toggle, " Only rows with a red cell")), holder);
}

const {regressions, listed, support} = data.views;
page.append(
  tiles([
    ...regressions.map((part) => [part.heading.toLowerCase(), part.cases, part.is_bug ? "bad" : "warn", () => part.element.scrollIntoView()]),
    ...["fixed", "passing", "unsupported", "disabled", "unjudged", "skipped"].filter((key) => data.counts[key])
      .map((key) => [key, data.counts[key], TONES[key], () => everything.choose({class: key})])]),
  el("p", {class: "dim"}, [data.started, data.seconds && `${data.seconds.toFixed(1)} s`, `assay ${data.assay_version}`,
    data.shards > 1 && `shard ${data.shard} of ${data.shards}`,
    data.manifests.length ? data.manifests.join(", ") : "no manifest"].filter(Boolean).join(" \u00b7 ")),
  ...regressions.map((part, i) => failureSection(part, "h2", i === 0 && part.groups.length <= 3)));

for (const [title, belongs] of [
  ["Flaky", (test) => test.flaky],
  ["Fixed", (test) => test.class === "fixed" || test.change === "fixed"],
  ["Unjudged", (test) => test.class === "unjudged"],
  ["Expired entries", (test) => test.expired],
  ["Failing differently", (test) => test.change === "fails_differently"],
  ["New tests", (test) => test.change === "new"],
]) {
  const tests = data.cases.filter(belongs);
  if (tests.length) section(`${title} (${tests.length})`, caseList(tests));
}
if (data.vanished.length) section(`Vanished tests (${data.vanished.length})`, pre(data.vanished.join("\n")));
if (listed.length) {
  section("Known failures", el("p", {class: "dim"}, "A manifest lists these, so they do not fail the run."),
    listed.map((part) => failureSection(part, "h3", false)));
}
if (support.rows.length) supportMatrix();
section("All cases", everything);
