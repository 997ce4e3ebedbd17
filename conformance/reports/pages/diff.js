// The page of one model's node-by-node comparison.
const faulty = new Set(data.faults.flatMap((fault) => fault.nodes));
const short = (value) => typeof value === "number" ? Number(value.toPrecision(3)).toString() : value;

// On a scale of powers of ten, from `low` to `high`.
function errorChart(key, label, tone, low, high) {
  const height = (value) => typeof value === "number" ? Math.min(high, Math.max(low, Math.log10(value))) : high;
  const points = data.nodes.map((node, x) => ({node, x})).filter(({node}) => node.judged).map(({node, x}) => ({
    x, y: height(node[key]), title: `${node.node} (${node.op}): ${short(node[key])}`, tone: faulty.has(node.node) ? "bad" : ""}));
  const powers = Array.from({length: (high - low) / 2 + 1}, (_, i) => low + 2 * i);
  return chart([{label, tone, points}], data.nodes.map((_, i) => [i, `node ${i}`]), powers.map((p) => [p, p ? `1e${p}` : "1"]));
}

if (data.first_nonfinite) {
  const {node, op, in_reference_too: shared} = data.first_nonfinite;
  page.append(el("p", {}, badge("NaN or infinity", shared ? "warn" : "bad"), " first appears at ", name(node),
    ` (${op})${shared ? ", as it does in the reference" : ""}.`));
}
if (data.faults.length) {
  section(`Faults (${data.faults.length})`, paged(data.faults, (fault, i) => fold(
    [badge(fault.op, "bad"), name(fault.nodes.join(" + ")), dim(fault.pattern)],
    () => facts([
      ["Fused", fault.only_when_fused && "The fault vanishes when the values between these nodes are exposed."],
      ["Output", `${fault.output}: ${fault.message}`],
      ["Attributes", pre(fault.attributes.join("\n"))],
      ["Pattern", [fault.pattern, errorMap(fault.error_map)]],
      ["Worst elements", fault.worst.length > 0 && table(["Index", "Got", "Expected", "Times its bound"],
        fault.worst.map((e) => [`[${e.index.join(", ")}]`, `${e.got}`, `${e.expected}`, short(e.times_bound)]))],
    ]), i < 3)));
}
if (data.nodes.length) {
  section("Local error", el("p", {class: "dim"}, "Each node on the backend's own inputs. Above 1 is more than rounding explains."),
    errorChart("local", "largest error over its bound", "info", -4, 6));
  section("Accumulated error", el("p", {class: "dim"}, "Against the reference's run of the whole model, inherited error included."),
    errorChart("accumulated", "largest error over the largest magnitude", "other", -10, 0));
}
section("All nodes", searchable(data.nodes, (node) => `${node.node} ${node.op}`, {operator: (node) => node.op},
  (node) => el("div", {class: "controls"}, badge(faulty.has(node.node) ? "fault" : node.judged ? "sound" : "not judged",
    faulty.has(node.node) ? "bad" : node.judged ? "good" : "plain"), name(node.node),
  dim(node.op, node.judged && `, local ${short(node.local)}, accumulated ${short(node.accumulated)}`))));
