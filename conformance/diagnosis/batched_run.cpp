#include "conformance/diagnosis/batched_run.h"

#include "conformance/diagnosis/model_edits.h"
#include "interpreter/common/status.h"
#include "interpreter/formats/type_proto.h"
#include "interpreter/loading/node_order.h"
#include "reference_ops/base/memory.h"
#include "reference_ops/bounds/parts.h"
#include "reference_ops/core/traits.h"

namespace assay {
namespace {

constexpr double kSmallestBatch = 128 << 20;
constexpr double kLargestBatch = 192 << 20;
// A batch is held by the reference, by the reply and by the backend's values, and judging a node takes more.
constexpr int64_t kBatchesInMemory = 16;

// The backend prepares the model for each batch, so a model with more weights gets larger ones.
int64_t batch_bytes_for(const onnx::GraphProto& graph) {
  double weights = 0;
  for (const onnx::TensorProto& tensor : graph.initializer()) {
    double count = 1;
    for (const int64_t size : tensor.dims()) count *= static_cast<double>(size);
    weights += std::isfinite(count) ? count : 0;
  }
  return std::min(static_cast<int64_t>(std::clamp(2 * weights, kSmallestBatch, kLargestBatch)),
                  memory_limit() / kBatchesInMemory);
}

int64_t bytes_of(const Value& value) {
  int64_t bytes = 0;
  for (const Tensor& part : parts_of(value)) bytes += part.byte_size();
  return bytes;
}

}  // namespace

std::string node_name(const onnx::ModelProto& model, int position) {
  const onnx::NodeProto& node = model.graph().node(position);
  const auto output = std::ranges::find_if(node.output(), [](const std::string& name) { return !name.empty(); });
  return !node.name().empty() ? node.name() : output != node.output().end() ? *output : text("node ", position);
}

BatchedRun::BatchedRun(Subject subject, ValueSource foreign_values)
    : subject_(std::move(subject)), runnable_(subject_), batch_bytes_(batch_bytes_for(subject_.model->graph())) {
  for (;;) {
    std::optional<int> failed;
    const absl::Status status = guarded([&] { survey(failed); });
    if (status.ok()) return;
    if (!absl::IsUnimplemented(status)) throw_if_error(status);
    const size_t known = foreign_.size();
    without_kernel_.merge(failed ? std::set{*failed} : nodes_without_kernel(subject_));
    foreign_.insert(without_kernel_.begin(), without_kernel_.end());
    if (foreign_.size() == known || std::ssize(foreign_) == subject_.model->graph().node_size()) throw_if_error(status);
    std::optional<Subject> rest = without_nodes(subject_, foreign_, foreign_values);
    if (!rest) unsupported(status.message(), "; and the backend's values do not include the outputs that depend on it");
    runnable_ = *std::move(rest);
  }
}

const onnx::NodeProto& BatchedRun::node(int position) const { return subject_.model->graph().node(position); }

void BatchedRun::index_nodes() {
  std::set<std::string_view> outputs;
  for (const ValueInfo& output : subject_.outline.outputs) outputs.insert(output.name);
  order_.clear();
  values_.clear();
  nodes_.assign(subject_.model->graph().node_size(), {});
  for (const int position : execution_order(subject_.model->graph().node())) {
    const onnx::NodeProto& proto = node(position);
    // A constant counts as a weight, unless the model gives it as an output.
    const bool is_constant = traits_of(proto.domain(), proto.op_type()).constant && proto.output_size() == 1;
    if (is_constant && !outputs.contains(proto.output(0))) continue;
    nodes_[position].rank = order_.size();
    order_.push_back(position);
    for (const std::string_view name : names_read(proto)) {
      if (values_.contains(name)) values_[name].readers.push_back(position);
    }
    for (const std::string& name : proto.output()) {
      if (!name.empty()) values_[name] = {.producer = position, .is_output = outputs.contains(name)};
    }
  }
}

void BatchedRun::survey(std::optional<int>& failed) {
  model_ = runnable_.load({});
  index_nodes();
  kept_.clear();
  computed_.clear();
  total_bytes_ = 0;
  std::vector<int> positions;  // of the runnable model's nodes
  for (int position = 0; position < std::ssize(nodes_); ++position) {
    if (!foreign_.contains(position)) positions.push_back(position);
  }
  for (const auto& [name, value] : runnable_.feeds) {
    if (!values_.contains(name)) continue;
    values_[name].type = type_of(value);
    computed_.insert(name);
  }

  RunOptions options;
  for (const std::string& name : model_.value_names()) {
    const ValueFacts* known = facts(name);
    if (known == nullptr || known->is_output || foreign_.contains(known->producer)) options.outputs.push_back(name);
  }
  const std::vector<int> steps = execution_order(runnable_.model->graph().node());
  size_t done = 0;
  if (!steps.empty()) failed = positions[steps[0]];
  options.observer = [&](int position, const Node& ran) {
    observe(positions[position], ran);
    if (++done < steps.size()) failed = positions[steps[done]];
  };
  given_ = named_results(runnable_, model_, options);
  for (const ValueInfo& output : subject_.outline.outputs) outputs_.push_back(given_.at(output.name));
  std::erase_if(given_, [&](const auto& value) {
    return facts(value.first) != nullptr && !foreign_.contains(facts(value.first)->producer);
  });
}

void BatchedRun::observe(int position, const Node& ran) {
  const onnx::NodeProto& proto = node(position);
  const Traits& traits = traits_of(ran.spec());
  bool is_copy = traits.constant || traits.only_copies(ran);
  bool is_settled = !traits.random.holds(ran) && captured_names(proto).empty();
  for (int i = 0; i < proto.input_size(); ++i) {
    const std::string& name = proto.input(i);
    is_copy &= !traits.copies.has(i) || !computed_.contains(name);
    is_settled &= traits.shape_only.has(i) || (facts(name) ? facts(name)->settled : !subject_.feeds.contains(name));
  }
  nodes_[position].spec = &ran.spec();
  nodes_[position].is_exact = is_settled || traits.only_copies(ran);
  for (int i = 0; i < proto.output_size(); ++i) {
    const auto known = values_.find(proto.output(i));
    if (known == values_.end()) continue;
    known->second.type = type_of(ran.result(i));
    known->second.settled = is_settled;
    total_bytes_ += known->second.bytes = bytes_of(ran.result(i));
    if (!is_copy) computed_.insert(proto.output(i));
    kept_[proto.output(i)] = ran.result(i);
  }
  if (total_bytes_ > batch_bytes_) kept_.clear();
}

const BatchedRun::ValueFacts* BatchedRun::facts(std::string_view name) const {
  const auto found = values_.find(name);
  return found == values_.end() ? nullptr : &found->second;
}

std::vector<int> BatchedRun::in_order(const std::set<int>& positions) const {
  std::vector<int> sorted(positions.begin(), positions.end());
  std::ranges::sort(sorted, {}, [&](int position) { return rank(position); });
  return sorted;
}

int BatchedRun::heaviest(const std::vector<int>& positions) const {
  return std::ranges::max(positions, {}, [&](int position) {
    int64_t bytes = 0;
    int64_t weights = 0;
    for (const std::string& name : node(position).input()) {
      const ValueFacts* known = facts(name);
      const int64_t size = known != nullptr ? known->bytes : given_.contains(name) ? bytes_of(given_.at(name)) : 0;
      if (known != nullptr && !known->settled) {
        bytes = std::max(bytes, size);
      } else if (size > 8) {
        weights += size;
      }
    }
    const Traits& traits = traits_of(node(position).domain(), node(position).op_type());
    const bool is_light = traits.elementwise || traits.converts || traits.quantizes || traits.dequantizes;
    // Of equals, a function of one operand tells more than arithmetic does.
    return std::tuple(!is_exact(position), traits.copies.empty(), !is_light, weights, bytes,
                      -node(position).input_size());
  });
}

std::vector<std::string> BatchedRun::outputs_of(const std::vector<int>& positions) const {
  std::vector<std::string> names;
  for (const int position : positions)
    names.insert(names.end(), node(position).output().begin(), node(position).output().end());
  std::erase(names, "");
  return names;
}

std::vector<int> BatchedRun::group_of(const std::vector<int>& positions, IsShown is_shown) const {
  std::set<int> group(positions.begin(), positions.end());
  for (std::vector<int> open = positions; !open.empty();) {
    const onnx::NodeProto& reader = node(open.back());
    open.pop_back();
    for (const std::string_view name : names_read(reader)) {
      const ValueFacts* known = facts(name);
      if (known == nullptr || foreign_.contains(known->producer) || is_shown(std::string(name))) continue;
      if (group.insert(known->producer).second) open.push_back(known->producer);
    }
  }
  return in_order(group);
}

std::vector<std::string> BatchedRun::values_to_judge(const std::vector<int>& positions, IsShown can_show) const {
  const std::vector<int> group = group_of(positions, can_show);
  std::vector<std::string> names = names_read_from_outside(subject_.model->graph(), group);
  for (std::string& name : outputs_of(group)) names.push_back(std::move(name));
  std::erase_if(names, [&](const std::string& name) { return facts(name) == nullptr || !can_show(name); });
  return names;
}

void BatchedRun::for_each_batch(FunctionRef<void(const Batch&)> visit) const {
  if (total_bytes_ <= batch_bytes_) return visit({order_, kept_});
  Feeds carried;  // to later batches
  const auto value_of = [&](const std::string& name) { return (given_.contains(name) ? given_ : carried).at(name); };
  for (size_t next = 0; next < order_.size();) {
    Batch batch;
    std::vector<int> ours;
    for (int64_t bytes = 0; next < order_.size(); ++next) {
      for (const std::string& name : outputs_of({order_[next]})) bytes += facts(name)->bytes;
      if (bytes > batch_bytes_ && !ours.empty()) break;
      batch.positions.push_back(order_[next]);
      if (!foreign_.contains(order_[next])) ours.push_back(order_[next]);
    }
    if (const std::vector<std::string> names = outputs_of(ours); !names.empty()) {
      const Subject part = fed_part(subject_, ours, value_of, names);
      batch.values = named_results(part, part.load({}), {.outputs = names});
    }
    visit(batch);
    carried.merge(batch.values);
    std::erase_if(carried, [&](const auto& value) {
      const std::vector<int>& readers = facts(value.first)->readers;
      return readers.empty() || rank(readers.back()) < next;
    });
  }
}

Feeds BatchedRun::values(const std::vector<std::string>& names) const {
  Feeds values;
  std::vector<std::string> absent;
  for (const std::string& name : names) {
    if (given_.contains(name) || kept_.contains(name)) {
      values[name] = (given_.contains(name) ? given_ : kept_).at(name);
    } else if (facts(name) != nullptr && !foreign_.contains(facts(name)->producer)) {
      absent.push_back(name);
    }
  }
  if (!absent.empty()) values.merge(named_results(runnable_, model_, {.outputs = absent}));
  return values;
}

}  // namespace assay
