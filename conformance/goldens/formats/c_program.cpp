#include "conformance/goldens/formats/c_program.h"

#include <charconv>
#include <cmath>

#include "absl/strings/ascii.h"
#include "absl/strings/escaping.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_replace.h"
#include "interpreter/common/status.h"
#include "reference_ops/primitives/convert.h"

namespace assay {
namespace {

constexpr std::string_view kChecks =
#include "goldens/formats/checks.c.inc"
    ;
constexpr int kValuesPerLine = 6;

// Two question marks could start a trigraph.
std::string quoted(const std::string& name) {
  return text("\"", absl::StrReplaceAll(absl::CEscape(name), {{"?", "\\?"}}), "\"");
}

std::string c_type(ElementType type) {
  if (type == ElementType::kFloat32) return "float";
  if (type == ElementType::kFloat64) return "double";
  if (type == ElementType::kFloat16) return "_Float16";
  if (type == ElementType::kBfloat16) return "__bf16";
  if (type == ElementType::kBool) return "bool";
  if (is_integer(type) && info(type).bits >= 8) return text(type, "_t");
  unsupported("C has no type for ", type);
}

// Hexadecimal, because every compiler reads that exactly.
void append_literal(std::string& source, double value) {
  if (std::signbit(value) && !std::isnan(value)) source += '-';
  source += std::isnan(value) ? "NAN" : std::isinf(value) ? "INFINITY" : "0x";
  if (!std::isfinite(value)) return;
  char digits[24];
  source.append(digits, std::to_chars(digits, std::end(digits), std::fabs(value), std::chars_format::hex).ptr - digits);
}
void append_literal(std::string& source, int64_t value) { source += value == INT64_MIN ? "INT64_MIN" : text(value); }
void append_literal(std::string& source, uint64_t value) { source += text(value, "u"); }

std::string literal(double value) {
  std::string source;
  append_literal(source, value);
  return source;
}

// C has no empty array.
std::string declaration(const std::string& name, const Tensor& tensor) {
  return text(c_type(tensor.type()), " ", name, "[", std::max<int64_t>(tensor.size(), 1), "]");
}

void append_definition(std::string& source, const std::string& name, const Tensor& tensor) {
  source += text("static const ", declaration(name, tensor), " = {");
  with_arithmetic(tensor.type(), [&]<class T>() {
    const Array<const T> values = widen<T>(tensor);
    for (int64_t i = 0; i < values.size(); ++i) {
      if (i % kValuesPerLine == 0) source += "\n   ";
      source += ' ';
      append_literal(source, values[i]);
      source += ',';
    }
  });
  source += tensor.size() == 0 ? "0};\n" : "\n};\n";
}

std::string parameter(const std::string& name, const Tensor& tensor) {
  if (tensor.rank() == 0 || tensor.size() == 0) return text(c_type(tensor.type()), "* ", name);
  return text(c_type(tensor.type()), " ", name, "[", absl::StrJoin(tensor.shape(), "]["), "]");
}

const Tensor& as_array(const Value& value) {
  if (value.kind() != ValueKind::kTensor) unsupported("C has no type for a value of kind ", to_string(value.kind()));
  return value.tensor();
}

class Program {
 public:
  void add_input(size_t k, const Tensor& tensor) {
    append_definition(data_, text("assay_input_", k), tensor);
    parameters_.push_back("const " + parameter(text("input_", k), tensor));
    arguments_.push_back(text("(const void*)assay_input_", k));
  }

  void add_output(size_t k, const Golden& golden) {
    const Tensor& tensor = as_array(golden.outputs[k].second);
    const std::string got = text("assay_output_", k);
    data_ += text("static ", declaration(got, tensor), ";\n");
    parameters_.push_back(parameter(text("output_", k), tensor));
    arguments_.push_back("(void*)" + got);
    if (tensor.size() == 0) return;
    const std::string want = text("assay_expected_", k);
    const std::string wrong = is_floating(tensor.type())            ? text("isnan((double)", want, "[i]) ? 0 : NAN")
                              : tensor.type() == ElementType::kBool ? text("!", want, "[i]")
                                                                    : text(want, "[i] ^ 0x40");
    before_ += text(for_each(tensor), got, "[i] = ", wrong, ";\n");
  }

  // A compiled model's outputs have fixed shapes, so a reading that gives others is left out.
  void add_reading(size_t number, const Golden& golden) {
    const Reading& reading = golden.bounds.readings[number];
    const auto has_same_shape = [](const auto& stored, const BoundedOutput& bound) {
      return stored.second.tensor().shape() == bound.exact.tensor().shape();
    };
    if (number > 0 && !std::ranges::equal(golden.outputs, reading.outputs, has_same_shape)) return;
    const Overflowed overflowed = overflowed_outputs(golden.bounds, reading);
    std::string checks;
    Demand demand;
    for (size_t k = 0; k < golden.outputs.size(); ++k) {
      BoundedOutput bound = reading.outputs[k];
      bound.signed_zeros |= overflowed == Overflowed::kToSignedZeros;
      demand += demand_of(bound);
      checks += add_checks(golden.outputs[k].first, k, number == 0 ? "" : text("_", number), bound,
                           number == 0 ? golden.outputs[k].second.tensor() : rounded(bound.exact.tensor()),
                           number == 0 ? golden.element_tolerance(k) : absolute_tolerance(bound));
    }
    const bool demands =
        demand.judged() > 0 && overflowed != Overflowed::kToBlank && !accepts_zeros(golden.bounds, reading);
    readings_.push_back(text("assay_reading_", number));
    functions_ += text("\nstatic bool ", readings_.back(), "(void) {\n", checks, "  return ",
                       demands ? "true" : "false", ";\n}\n");
  }

  std::string source(const std::string& case_name, const std::string& function) const {
    return absl::StrCat(kChecks, "\nvoid ", function, "(", absl::StrJoin(parameters_, ", "), ");\n\n", data_,
                        functions_, "\nint main(void) {\n  bool (*const readings[])(void) = {",
                        absl::StrJoin(readings_, ", "), "};\n  /* An element that is never written must not pass. */\n",
                        before_, "  ", function, "(", absl::StrJoin(arguments_, ", "), ");\n  return assay_verdict(",
                        quoted(case_name), ", readings, ", readings_.size(), ");\n}\n");
  }

 private:
  static std::string for_each(const Tensor& tensor) {
    return text("  for (unsigned long i = 0; i < ", tensor.size(), "u; ++i)\n    ");
  }

  // Defines the arrays for one output under one reading, and gives the statements that check it.
  std::string add_checks(const std::string& output, size_t k, const std::string& suffix, const BoundedOutput& bound,
                         const Tensor& expected, const Tensor& tolerances) {
    if (expected.size() == 0) return "";
    const auto define = [&](std::string_view role, const Tensor& values) {
      const std::string name = text("assay_", role, "_", k, suffix);
      append_definition(data_, name, values);
      return name + "[i]";
    };
    const std::string got = text("assay_output_", k, "[i]");
    const std::string pair = text("(", quoted(output), ", i, ", got, ", ", define("expected", expected));
    const ElementType type = expected.type();
    const char* kind = is_floating(type) ? "real" : is_signed(type) ? "signed" : "unsigned";
    std::string checks =
        text(for_each(expected), "assay_check_", kind, pair, ", ", define("tolerance", tolerances), ");\n");
    if (bound.signed_zeros && is_floating(type)) checks += text(for_each(expected), "assay_check_zero", pair, ");\n");
    const std::optional<MeanSquareTest> test = mean_square_test(bound);
    if (!test || test->spread.shape() != expected.shape()) return checks;
    const std::string centre = define("centre", converted(bound.exact.tensor(), ElementType::kFloat64));
    return text(checks, for_each(expected), "assay_add_error(", got, ", ", centre, ", ", define("spread", test->spread),
                ", ", literal(test->cap), ");\n  assay_check_mean_square(", quoted(output), ", ", literal(test->limit),
                ");\n");
  }

  std::string data_;
  std::string before_;
  std::string functions_;
  std::vector<std::string> readings_;
  std::vector<std::string> parameters_;
  std::vector<std::string> arguments_;
};

}  // namespace

void check_c_function_name(const std::string& function) {
  const bool is_identifier = !function.empty() && !absl::ascii_isdigit(function.front()) &&
                             std::ranges::all_of(function, [](char c) { return absl::ascii_isalnum(c) || c == '_'; });
  require(is_identifier && function != "main" && !function.starts_with("assay_"), "'", function,
          "' is not a valid function name: it must be a C identifier, not main, and not start with assay_");
}

std::string c_program(const Golden& golden, const std::string& case_name, const std::string& function) {
  Program program;
  for (size_t k = 0; k < golden.inputs.size(); ++k)
    at_place(text("input '", golden.inputs[k].first, "'"),
             [&] { program.add_input(k, as_array(golden.inputs[k].second)); });
  for (size_t k = 0; k < golden.outputs.size(); ++k)
    at_place(text("output '", golden.outputs[k].first, "'"), [&] { program.add_output(k, golden); });
  for (size_t number = 0; number < golden.bounds.readings.size(); ++number) program.add_reading(number, golden);
  return program.source(case_name, function);
}

}  // namespace assay
