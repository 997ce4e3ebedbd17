// The page of one model's node-by-node comparison.
// Two nodes may have one name, so they are told apart by their positions.
const faulty = new Set(data.faults.flatMap((fault) => fault.positions));
const byPosition = new Map(data.nodes.map((node) => [node.position, node]));
const short = (value) => typeof value === "number" ? Number(value.toPrecision(3)).toString() : value;
const percent = (share) => typeof share === "number" ? `${short(100 * share)}%` : share;
const size = (value) => typeof value === "number" ? value : Infinity;
const labelled = ({node, op}) => `${node} (${op})`;
const CAUSES = {
  range: "Its result overflows.", rounding: "Later nodes amplify its rounding error.",
  reader: "It reads a value that must stay in float32.",
};

const members = new Map();
for (const node of data.nodes.filter((node) => node.judged_with)) {
  if (!members.has(node.judged_with)) members.set(node.judged_with, []);
  members.get(node.judged_with).push(node.op);
}

// On a scale of powers of ten, from `low` to `high`. Exact nodes, and scores that a mask dwarfs,
// would turn the line into a comb.
function errorChart(title, explanation, key, label, tone, low, high) {
  const matters = (node) => size(node[key]) > (faulty.has(node.position) ? 0 : node.exact ? Infinity : 10 ** low);
  const points = data.nodes.flatMap((node, x) => node.judged && !node.judged_with && matters(node) ? [{
    x, y: Math.min(high, Math.max(low, Math.log10(size(node[key])))),
    title: `${labelled(node)}: ${short(node[key])}`, tone: faulty.has(node.position) ? "bad" : ""}] : []);
  if (!points.length) return;
  const powers = Array.from({length: (high - low) / 2 + 1}, (_, i) => low + 2 * i);
  const figure = chart([{label, tone, points, scattered: key === "local"}], data.nodes.map((_, i) => [i, `node ${i}`]),
    powers.map((p) => [p, p ? `1e${p}` : "1"]));
  section(title, el("p", {class: "dim"}, explanation), figure);
}

function faultRow(fault, i) {
  const others = fault.nodes.length - 1;
  return fold(
    [badge(fault.op || "output", "bad"), name(fault.node || fault.output),
      dim(others > 0 && `with ${others} other node${others > 1 ? "s" : ""}. `, fault.pattern)],
    () => facts([
      ["Nodes", others > 0 && pre(fault.positions.map((at) => labelled(byPosition.get(at))).join("\n"))],
      ["Fused", fault.only_when_fused && "The fault goes away when the backend is asked for the values between these nodes."],
      ["Wrong value", fault.output && name(fault.output)],
      [fault.output ? "Difference" : "Failure", fault.message],
      [`Attributes of ${fault.op}`, pre(fault.attributes.join("\n"))],
      ["Pattern", (fault.pattern || fault.error_map) && [fault.pattern, errorMap(fault.error_map)]],
      ["Worst elements", fault.worst.length > 0 && table(["Index", "Got", "Expected", "Error / bound"],
        fault.worst.map((e) => [`[${e.index.join(", ")}]`, `${e.got}`, `${e.expected}`, short(e.times_bound)]))],
    ]), i < 3);
}

function nodeRow(node) {
  const [word, tone] = faulty.has(node.position) ? ["fault", "bad"] : !node.judged ? ["not judged", "plain"] :
    [data.lossy ? "measured" : "correct", "good"];
  const group = members.has(node.node) ? ` with ${members.get(node.node).join(", ")}` : "";
  // A node on which the backend fails has no error to show.
  const errors = node.judged_with ? `, judged with ${node.judged_with}` : tone === "bad" && !node.local ? "" :
    `${data.lossy ? "" : `, local ${short(node.local)}`}, accumulated ${short(node.accumulated)}`;
  return el("div", {class: "controls"}, badge(word, tone), name(node.node), dim(node.op, group, node.judged && errors));
}

if (data.first_nonfinite) {
  const {node, op, in_reference_too: shared} = data.first_nonfinite;
  page.append(el("p", {}, badge("NaN or infinity", shared ? "warn" : "bad"), " first appears at ", name(node),
    ` (${op})${shared ? ", as it does in the reference" : ""}.`));
}
page.append(...data.notes.map((note) => el("p", {class: "dim"}, `${note}.`)));
if (data.faults.length) section(`Faults (${data.faults.length})`, paged(data.faults, faultRow));
if (data.model_fault) {
  const {nodes, error, remaining_error: remaining} = data.model_fault;
  section(`Nodes to keep in float32 (${nodes.length})`,
    el("p", {class: "dim"}, `Keeping them brings the error in the outputs from ${percent(error)} to ${percent(remaining)}.`),
    table(["Node", "Operator", "Why"], nodes.map(({node, op, cause}) => [name(node), op, CAUSES[cause]])),
    fold("As a list for a float16 converter", () => pre(JSON.stringify(data.keep_in_float32))));
}
if (data.lossy && data.noise.length) {
  section("Noise that each layer adds",
    el("p", {class: "dim"}, "Each layer is measured on the inputs that it has in the other model. The noisiest come first, and 6 dB correspond to one bit of precision."),
    table(["Node", "Operator", "Signal-to-noise ratio"],
      data.noise.map(({node, op, snr_db: ratio}) => [name(node), op, `${short(ratio)} dB`])));
}
if (!data.lossy) {
  errorChart("Local error", "Each node's own error, given the inputs that it had in the backend. A value above 1 exceeds what rounding explains.",
    "local", "largest error / bound", "info", -4, 6);
}
errorChart("Accumulated error", "The difference from the reference's run of the whole model, including the error inherited from earlier nodes.",
  "accumulated", "largest error / largest magnitude", "other", -10, 0);

const urgency = (node) => faulty.has(node.position) ? 4 : node.exact ? 0 : !node.judged ? 3 : node.judged_with ? 1 : 2;
const ranked = [...data.nodes].sort((a, b) => urgency(b) - urgency(a));
section("All nodes, with those that only move values last",
  searchable(ranked, (node) => `${node.node} ${node.op}`, {operator: (node) => node.op}, nodeRow));
