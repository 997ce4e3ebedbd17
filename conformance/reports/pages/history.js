// The page over several backends and nights.
const SERIES_TONES = ["info", "warn", "good", "other", "bad", "plain"];
const latest = (backend) => backend.nights.at(-1);
const share = (night) => 100 * night.passed / (night.total || 1);

section("Latest night", table(["Backend", "Version", "Night", "Passed", "Verdict"], data.backends.map((backend) => [
  el("a", {href: `${encodeURIComponent(backend.folder)}/index.html`}, backend.name), latest(backend).version,
  latest(backend).night, `${latest(backend).passed} of ${latest(backend).total} (${share(latest(backend)).toFixed(1)}%)`,
  badge(latest(backend).verdict, latest(backend).green ? "good" : "bad")])));

const nights = [...new Set(data.backends.flatMap((backend) => backend.nights.map((night) => night.night)))].sort();
if (nights.length > 1) {
  const lowest = data.backends.flatMap((backend) => backend.nights.map(share)).reduce((a, b) => Math.min(a, b));
  const floor = Math.min(96, Math.floor(lowest / 4) * 4);
  section("Share of cases passed", chart(
    data.backends.map((backend, i) => ({label: backend.name, tone: SERIES_TONES[i % SERIES_TONES.length],
      points: backend.nights.map((night) => ({x: nights.indexOf(night.night), y: share(night),
        title: `${backend.name}, ${night.night}: ${night.verdict}`, tone: night.green ? "" : "bad"}))})),
    nights.map((night, i) => [i, night]),
    [0, 1, 2, 3, 4].map((i) => floor + i * (100 - floor) / 4).map((value) => [value, `${value}%`])),
  el("p", {class: "dim"}, "A red point is a night that failed."));
}

const failures = data.backends.flatMap((backend) => backend.failures.map((test) => ({...test, backend: backend.name})))
  .sort((a, b) => (b.class === "regression") - (a.class === "regression") || b.first_bad.localeCompare(a.first_bad));
section("Failures, and the night on which each began", searchable(failures, (test) => `${test.name} ${test.message}`,
  {backend: (t) => t.backend, class: (t) => t.class, "first bad night": (t) => t.first_bad},
  (test) => fold([badge(test.class), name(test.name), badge(test.backend, "info"),
    dim(test.last_good ? `since ${test.first_bad}` : `since ${test.first_bad} or before`)],
  () => facts([["Outcome", test.outcome], ["Message", pre(test.message)], ["First bad night", test.first_bad],
    ["Last good night", test.last_good || "none on record"]]))));

if (data.backends.length > 1) {
  const outcomes = (row) => row.outcomes.map((outcome, i) =>
    outcome && badge(`${data.backends[i].name}: ${outcome}`, outcome === "pass" ? "good" : outcome === "refused" ? "plain" : TONES[outcome] || "bad"));
  section("Backends side by side", el("p", {class: "dim"}, "The tests that at least one backend does not pass."),
    searchable(data.side_by_side, (row) => row.name,
      {"failing backend": (row) => data.backends.filter((_, i) => row.outcomes[i] && row.outcomes[i] !== "pass").map((b) => b.name)},
      (row) => el("div", {class: "controls"}, el("span", {class: "name", style: "flex: 1"}, row.name), outcomes(row))));
}
