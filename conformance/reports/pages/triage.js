// The page of one list's audit.
Object.assign(TONES, {stale: "info", too_broad: "info", dead: "other", duplicate: "other", shadowed: "other",
  failing: "bad", mislabelled: "bad", tolerance: "warn", bad_test: "warn", expired: "bad"});
const lines = (items) => items && items.length > 0 && pre(items.join("\n"));

const entryRow = (entry) => fold(
  [dim(entry.line), name(entry.text), entry.findings.map((kind) => badge(kind)), dim(entry.reason)],
  () => facts([
    ["Status", `${entry.status}${entry.holds ? "" : ", for another backend, provider or platform"}`],
    ["Reason", [entry.reason || "none given", " ", entry.issue && link(entry.issue)]],
    ["Age", entry.changed_on && `${entry.age_days} days: last changed ${entry.changed_on}, in ${entry.commit}`],
    ...entry.details.map((finding) => [badge(finding.kind), [finding.detail, lines(finding.suggestions)]]),
    ["Notes", lines(entry.notes)],
    [`Matches (${entry.passed} pass, ${entry.failed} fail)`, lines(entry.matches)],
  ]));

page.append(tiles(Object.entries(data.counts).filter(([, count]) => count)
  .map(([kind, count]) => [kind.replace("_", " "), count, TONES[kind] || "plain"])));
if (data.problems.length) {
  section("Lines that could not be read", table(["Line", "Text", "Cause"], data.problems.map((p) => [p.line, p.text, p.cause])));
}
if (data.causes.length) {
  section("Failures by cause", paged(data.causes, (cause) => fold(
    [badge(`a fix would pass ${cause.unlocks}`, "good"), name(cause.title), dim(cause.message)], () => lines(cause.tests)), 10));
}
if (data.diff) section(data.written ? "Changes made" : "What --write would change", pre(data.diff));
if (data.unlisted_failing.length) section("Failures that the list does not cover", lines(data.unlisted_failing));
if (data.unlisted_passing.length) section("Passing tests that the list leaves out", lines(data.unlisted_passing));
section("Entries", searchable(data.entries, (entry) => `${entry.text} ${entry.reason} ${entry.matches.join(" ")}`,
  {finding: (e) => e.findings, status: (e) => e.status, section: (e) => e.section}, entryRow));
