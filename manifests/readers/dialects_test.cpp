#include <algorithm>
#include <random>

#include "absl/strings/str_join.h"
#include "manifests/audit/audit.h"
#include "manifests/readers/read_manifest.h"
#include "manifests/testing/testing.h"
#include "manifests/writers/rewrite.h"

namespace assay {
namespace {

using enum Outcome;
using testing::HasSubstr;

Manifest sample(const std::string& name) { return value_of(read_manifest("test_data/manifests/before/" + name)); }

std::vector<int> problem_lines(const Manifest& manifest) {
  std::vector<int> lines(manifest.problems.size());
  std::ranges::transform(manifest.problems, lines.begin(), &Problem::line);
  return lines;
}

TEST(Dialects, OnnxruntimeSearchesTheNameWithItsDevice) {
  const Manifest list = parsed("f.jsonc", R"json({"current_failing_tests": ["^test_a*", "b_cpu", "^test_c$", "d_cuda",
      7, "(?!x"], "current_failing_tests_OPENVINO_CPU_FP16": ["e"], "failing_permanently": [["opset1[01]", "f"]],
      "curent_failing_tests": ["g"]})json");
  EXPECT_THAT(problem_lines(list), testing::ElementsAre(2, 2, 3));
  EXPECT_EQ(class_of(list, {"test_z"}), "disabled");
  EXPECT_EQ(class_of(list, {"xb"}), "disabled");
  EXPECT_EQ(class_of(list, {"d"}), "regression");
  EXPECT_EQ(class_of(list, {"d_cuda"}), "disabled");
  EXPECT_EQ(class_of(list, {"e"}), "regression");
  EXPECT_EQ(class_of(list, {"e"}, kError, {.providers = {"OPENVINO_CPU_FP32"}}), "disabled");
  EXPECT_EQ(class_of(list, {.name = "f", .opset = 11}), "unsupported");
  EXPECT_EQ(class_of(list, {.name = "f", .opset = 12}), "regression");
  EXPECT_EQ(class_of(list, {"g"}), "regression");
}

TEST(Dialects, TolerancesChangeThePlanAndNotTheClass) {
  const Classifier overrides = value_of(Classifier::of({sample("onnxruntime-overrides.jsonc")}, {}));
  EXPECT_EQ(overrides.plan({"test_cos"}).atol, 5e-4);
  EXPECT_EQ(overrides.plan({"test_cosh"}).atol, 1e-5);
  EXPECT_EQ(overrides.classify({"test_cos"}, kMismatch, "", false).test_class, TestClass::kRegression);
  EXPECT_EQ(value_of(Classifier::of({sample("onnx2c.cmake")}, {})).plan({"test_cos"}).atol, 0.005);
}

TEST(Dialects, AllowListsCallTheRestUnsupported) {
  EXPECT_EQ(class_of(sample("tract.txt"), {"test_abs"}), "regression");
  EXPECT_EQ(class_of(sample("tract.txt"), {"test_cast_ab"}), "unsupported");
  EXPECT_EQ(class_of(sample("onnx2c.cmake"), {"test_det"}), "disabled");
  EXPECT_EQ(class_of(sample("onnx2c.cmake"), {"test_sin"}), "unsupported");
  EXPECT_EQ(class_of(sample("burn.toml"), {"test_sin"}), "regression");
  EXPECT_EQ(class_of(value_of(parse_manifest("a", "test_a*", "allowed-names")), {"test_b"}), "unsupported");
  const Manifest filter = parsed("filter", "CPU.*:GPU.add-CPU.sub\n");
  EXPECT_EQ(class_of(filter, {"add", "CPU"}), "regression");
  EXPECT_EQ(class_of(filter, {"sub", "CPU"}), "disabled");
  EXPECT_EQ(class_of(filter, {"sub", "GPU"}), "unsupported");
}

TEST(Dialects, PythonIsReadAndNotRun) {
  const Manifest list =
      parsed("t.py",
             "t.exclude('test_abs')\nt.include(r'test_a\\w')\nt.exclude(f'{x}')\n"
             "t.exclude('a' + b)\n# t.include('test_neg')\n@pytest.mark.xfail('test_add')\ndef f(): pass\n");
  EXPECT_THAT(problem_lines(list), testing::ElementsAre(3, 4));
  EXPECT_EQ(class_of(list, {"test_abs"}), "disabled");
  EXPECT_EQ(class_of(list, {"test_add"}), "regression");
  EXPECT_EQ(class_of(list, {"test_neg"}), "unsupported");
  EXPECT_FALSE(parsed("t.py", "if getenv('MODELS'):\n  t.include('a')\n").is_allow_list);
  EXPECT_TRUE(parsed("t.py", "if testname:\n  t.include(testname)\nelse:\n  t.include('a')\n").is_allow_list);
  EXPECT_EQ(class_of(sample("python.txt"), {"test_neg"}, kError, {.os = "windows"}), "disabled");
  EXPECT_EQ(class_of(sample("python.txt"), {"test_neg"}, kError, {.os = "linux"}), "regression");
}

TEST(Dialects, HeadingsAndCommentsGiveReasons) {
  const Manifest issue = sample("issue.txt");
  EXPECT_EQ(issue.entries[0].reason, "Dynamic shapes are not supported: cast");
  EXPECT_EQ(class_of(issue, {"test_cast_b"}), "unsupported");
  EXPECT_EQ(class_of(issue, {"test_det"}), "disabled");
  EXPECT_EQ(sample("onnxruntime.jsonc").entries[0].issue, "https://example.org/1");
  EXPECT_EQ(sample("onnxruntime.jsonc").entries[1].reason, "");
  EXPECT_EQ(sample("onnx2c.cmake").entries[2].reason, "Needs a pivot");
  EXPECT_EQ(sample("burn.toml").entries[0].reason, "no \"Abs\" # yet");
}

TEST(Dialects, PastedTextReadsAsTypedText) {
  const Manifest pasted = parsed("a.txt", "Not\u00A0supported\r\x1B[31mFAILED\x1B[0m test_a_cpu\r-\u00A0test_b\r");
  ASSERT_EQ(pasted.entries.size(), 2);
  EXPECT_EQ(pasted.entries[0].reason, "Not supported");
  EXPECT_EQ(class_of(pasted, {"test_a"}), "unsupported");
  EXPECT_THAT(error_of("a.yaml", "entries:\n  - tests: a\n\tstatus: disabled\n"), HasSubstr("not tabs"));
}

TEST(Dialects, NamesMatchImportedSpellings) {
  const Manifest list = parsed("a.txt", "Node::test_a_cpu\ntests/test_conv.py::test_Conv[*] # NaN\ntest_b.*\n");
  EXPECT_EQ(class_of(list, {"test_a", "Node"}), "disabled");
  EXPECT_EQ(class_of(list, {"test_a", "Real"}), "regression");
  EXPECT_EQ(class_of(list, {"test_Conv[float16]", "tests.test_conv"}), "disabled");
  EXPECT_THAT(problem_lines(list), testing::ElementsAre(3));
}

TEST(Dialects, NodeIdsSelectWhatTheyDoInPytest) {
  const TestFacts method = {"test_b[1]", "tests.test_conv.TestB"};
  for (const std::string id :
       {"tests/test_conv.py::TestB::test_b[1]", "tests/test_conv.py::TestB::test_b", "TestB::test_b",
        "./tests/test_conv.py::TestB", "tests/test_conv.py", "test_conv.py::*", "TestB.test_b*"}) {
    EXPECT_EQ(class_of(parsed("a.txt", id + "\n"), method), "disabled") << id;
    EXPECT_EQ(class_of(parsed("a.yaml", "entries: [{status: disabled, tests: '" + id + "'}]"), method), "disabled")
        << id;
  }
  for (const std::string id : {"tests/test_conv.py::test_b", "tests/test_conv.py::TestB::test_b[2]", "test_conv*",
                               "other/test_conv.py::TestB::test_b", "tests/test_conv.py::TestA::test_b", "B::test_b"}) {
    EXPECT_EQ(class_of(parsed("a.txt", id + "\n"), method), "regression") << id;
  }
  const Manifest runner = parsed("a.txt", "test/test_backend.py::OnnxBackendNodeModelTest::test_abs_cpu\n");
  EXPECT_EQ(class_of(runner, {"test_abs", "node"}), "disabled");
  EXPECT_EQ(class_of(runner, {"test_abs", "OnnxBackendNodeModelTest"}), "disabled");
  EXPECT_EQ(class_of(runner, {"test_abs", "simple"}), "regression");

  const Manifest glob = parsed("a.txt", "tests/test_conv.py::*\n");
  const std::vector<TestRecord> run = {{method, kError}, {{"test_a", "tests.test_conv"}, kPass}};
  EXPECT_EQ(value_of(rewrite_manifest(glob, value_of(audit_manifest(glob, run, {}, false)).entries)).content,
            "tests/test_conv.py::TestB::test_b[1]\n");
}

TEST(Dialects, OpenCvListsHoldWhereTheirNameAndConditionsSay) {
  const Manifest list = sample("opencv.hpp");
  EXPECT_EQ(list.entries[2].reason, "Can't create layer of type \"Cast\"");
  EXPECT_EQ(class_of(list, {"test_cast_c"}), "unsupported");
  EXPECT_EQ(class_of(list, {"test_det"}), "disabled");
  EXPECT_EQ(class_of(list, {"test_det_2d"}), "regression");
  EXPECT_EQ(class_of(list, {"test_cos"}, kError, {.os = "linux"}), "regression");
  EXPECT_EQ(class_of(list, {"test_cos"}, kError, {.os = "windows"}), "disabled");

  const Manifest cuda = parsed("test_onnx_conformance_layer_filter__cuda_fp16_denylist.inl.hpp",
                               "/* \"test_b\",\n \"test_c\", */\n\"test_a\", /* slow */\n// \"test_d\",\ntest_e,\n");
  ASSERT_EQ(cuda.entries.size(), 1);
  EXPECT_EQ(cuda.entries[0].reason, "slow");
  EXPECT_THAT(problem_lines(cuda), testing::ElementsAre(5));
  EXPECT_EQ(class_of(cuda, {"test_a"}), "regression");
  EXPECT_EQ(class_of(cuda, {"test_a"}, kError, {.providers = {"CUDA_FP16"}}), "disabled");
  EXPECT_THAT(error_of("denylist.inl.hpp", "\"test_a\"\n\"test_b\",\n"), HasSubstr(":2: a comma is missing"));
}

TEST(Dialects, ARegexThatBacktracksWithoutEndIsAnError) {
  const Manifest list = parsed("t.py", "t.include('abs')\nt.include(r'^(?!b)(\\w+)+[!?]')\n");
  const TestRecord test = {{"test_" + std::string(40, 'a')}, kError};
  EXPECT_THAT([&] { class_of(list, test.facts); },
              testing::ThrowsMessage<std::runtime_error>(HasSubstr("t.py:2: the regex backtracks too much")));
  EXPECT_THAT(audit_manifest(list, {test}, {}, false).status().message(), HasSubstr("t.py:2: the regex"));
  EXPECT_EQ(class_of(parsed("t.py", "t.exclude(r'^(\\w+)+[!?]')\n"), test.facts), "regression");
}

TEST(Dialects, AnAllowListIsNeverAGuess) {
  EXPECT_THAT(error_of("skips.txt", "test_abs\ntest_mobilenet-*\n"), HasSubstr("--dialect gtest or --dialect names"));
  EXPECT_THAT(error_of("skips.txt", "CPU.add:CPU.sub*\n"), HasSubstr("--dialect gtest"));
  EXPECT_THAT(error_of("lists/node.txt", "test_abs\n"), HasSubstr("--dialect tract or --dialect names"));
  EXPECT_TRUE(parsed("skips.txt", "--gtest_filter=CPU.add:CPU.sub*\n").is_allow_list);
  EXPECT_EQ(class_of(parsed("skips.txt", "-CPU.add:CPU.sub*\n"), {"mul", "CPU"}), "regression");
  const Manifest named = value_of(parse_manifest("skips.txt", "test_abs\ntest_mobilenet-*\n", "names"));
  EXPECT_EQ(class_of(named, {"test_mobilenet-v2"}), "disabled");
  EXPECT_EQ(class_of(named, {"test_add"}), "regression");
}

TEST(Dialects, BracketsAreASetOfCharactersOrATestsParameters) {
  const Manifest list = parsed("a.txt", "test_[ab]\ntest_x[!0-8]y\ntest_p[float32-13]\nt.py::test_q[12]\ntest_r[*]\n");
  for (const char* name : {"test_a", "test_b", "test_[ab]", "test_x9y", "test_p[float32-13]", "test_r[int8]"})
    EXPECT_EQ(class_of(list, {name}), "disabled") << name;
  for (const char* name : {"test_c", "test_ab", "test_x8y", "test_pf", "test_r", "test_q1"})
    EXPECT_EQ(class_of(list, {name, "t"}), "regression") << name;
  // It is still that test's exact name.
  const Classifier classifier = value_of(Classifier::of({list}, {}));
  EXPECT_EQ(classifier.classify({"test_p[float32-13]"}, kError, "", true).test_class, TestClass::kDisabled);
  EXPECT_EQ(classifier.classify({"test_a"}, kError, "", true).test_class, TestClass::kRegression);
}

TEST(Dialects, RefuseWhatTheyCannotRead) {
  EXPECT_THAT(error_of("a.jsonc", "{\n\"current_failing_tests\": [\n\"a\" \"b\"]}"),
              HasSubstr("a.jsonc:3: not valid JSON"));
  EXPECT_THAT(error_of("a.json", "{\"skip_run_tests\": " + std::string(9999, '[')), HasSubstr("nested too deeply"));
  EXPECT_THAT(error_of("a.yaml", "{entries: []},\n"), HasSubstr("a.yaml:1: not valid YAML"));
  EXPECT_EQ(parsed("a", "--gtest_filter=-A.\xC3:A.b").problems.size(), 1);
  EXPECT_THAT(error_of("a.toml", "[a]\nstatus = pass\n"), HasSubstr("a.toml:2: not valid TOML"));
  EXPECT_THAT(error_of("a.py", "\nt.exclude('a)\n"), HasSubstr("a.py:2: a string is not closed"));
  EXPECT_THAT(error_of("a.py", "\n\x1B[32m# red\nif a:\n  t.exclude('a')\n"),
              HasSubstr("a.py:2: a bracket is not closed"));
  EXPECT_THAT(error_of("a.yaml", "entries: " + std::string(9999, '[')), HasSubstr("nested too deeply"));
  EXPECT_THAT(error_of("a.txt", "<html>\n<p>Not found</p>\n"), HasSubstr("not a skip list"));
  EXPECT_THAT(error_of("a.txt", std::string("t\0e\0", 4)), HasSubstr("UTF-16"));
  EXPECT_THAT(parse_manifest("a", "", "trakt").status().message(), HasSubstr("did you mean 'tract'?"));
}

std::string repeated(const std::string& text, int count) {
  return absl::StrJoin(std::vector<std::string>(count, text), "");
}

TEST(Dialects, BrokenTomlIsRefusedAndDoesNotAbort) {
  EXPECT_THAT(error_of("a.toml", "\n[)]\n"), testing::StartsWith("a.toml:2: not valid TOML"));
  EXPECT_THAT(error_of("a.toml", "\té"), testing::StartsWith("a.toml:1: not valid TOML"));
  EXPECT_EQ(parsed("a.toml", "[a]\nstatus = 'flaky'\nreason = \"\"\"\\\n  été\"\"\"").entries.at(0).reason, "été");
  for (const char* part : {"a.", "\"\\\"\" . ", "''."}) {
    EXPECT_EQ(error_of("a.toml", "[" + repeated(part, 100'000) + "a]\n"),
              "a.toml:1: nested too deeply for a skip list");
  }
}

TEST(Dialects, WhatEntriesShareDoesNotMultiply) {
  const std::string long_text(1 << 20, 'x');
  EXPECT_LE(parsed("a.txt", "# " + long_text + "\ntest_a\n").entries.at(0).reason.size(), 1003);
  EXPECT_LE(parsed("a.py", "b.exclude(" + long_text + ")\n").problems.at(0).text.size(), 503);
  EXPECT_THAT(error_of("a.yaml", "entries:\n- status: disabled\n  reason: " + long_text + "\n  tests: [" +
                                     repeated("a,", 600) + "a]"),
              testing::StartsWith("a.yaml:4: the entries up to here take more than 512 MiB"));
}

TEST(Dialects, DamagedFilesAreReadOrRefusedByName) {
  std::mt19937 random(3);
  const std::string letters = "\"'\\\n\r #/*,:-[]{}()&x\xC3";
  for (const auto& file : std::filesystem::directory_iterator("test_data/manifests/before")) {
    const std::string original = value_of(read_file(file));
    for (int round = 0; round < 60; ++round) {
      std::string text = original;
      for (int i = 0; i < 2; ++i)
        text.replace(random() % text.size(), random() % 3, 1, letters[random() % letters.size()]);
      if (round % 4 == 0) text.resize(random() % text.size());
      const absl::StatusOr<Manifest> manifest = parse_manifest("damaged", text, file.path().stem().string());
      const absl::Status status =
          manifest.ok()
              ? rewrite_manifest(*manifest, value_of(audit_manifest(*manifest, sample_run(), {}, true)).entries)
                    .status()
              : manifest.status();
      EXPECT_TRUE(status.ok() || status.message().starts_with("damaged:")) << status;
    }
  }
}

TEST(Dialects, RealListsHaveTheirKnownCounts) {
  const std::filesystem::path folder = "../shared/skiplists";
  if (!std::filesystem::exists(folder)) GTEST_SKIP() << "other projects' lists are not at " << folder;
  const std::pair<const char*, size_t> lists[] = {{"ngraph/cpu.manifest", 152},
                                                  {"ngraph/eval.manifest", 663},
                                                  {"ngraph/gcpu.manifest", 12},
                                                  {"ngraph/gpu.manifest", 559},
                                                  {"ngraph/interpreter.manifest", 160},
                                                  {"ngraph/mlir.manifest", 1310},
                                                  {"openvino/interpreter-2020-10.manifest", 115},
                                                  {"openvino/interpreter-2021-06.manifest", 111},
                                                  {"openvino/ie-2021-06.manifest", 1307},
                                                  {"openvino/frontend-interpreter.manifest", 38},
                                                  {"openvino/frontend-ie.manifest", 277},
                                                  {"openvino/frontend-onnx.manifest", 3},
                                                  {"onnxruntime/onnx_backend_test_series_filters.jsonc", 820},
                                                  {"onnxruntime/onnx_backend_test_series_overrides.jsonc", 10},
                                                  {"onnxruntime/2023-09/onnx_backend_test_series_filters.jsonc", 606},
                                                  {"onnxruntime/2023-09/onnx_backend_test_series_overrides.jsonc", 5},
                                                  {"iree/onnx_ops_cpu_llvm_sync_O0.json", 316},
                                                  {"iree/onnx_ops_cpu_llvm_sync_O2.json", 315},
                                                  {"iree/onnx_ops_gpu_cuda_O0.json", 478},
                                                  {"iree/onnx_ops_gpu_hip_rdna3_O0.json", 345},
                                                  {"iree/onnx_ops_gpu_hip_rdna3_O3.json", 340},
                                                  {"iree/onnx_ops_gpu_hip_rdna4_O3.json", 339},
                                                  {"iree/onnx_ops_gpu_vulkan_rdna3_O0.json", 355},
                                                  {"iree/onnx_models_cpu_llvm_task.json", 19},
                                                  {"iree-test-suites/onnx_ops_cpu_llvm_sync.json", 5},
                                                  {"tract/node.txt", 833},
                                                  {"tract/pytorch-converted.txt", 77},
                                                  {"tract/pytorch-operator.txt", 34},
                                                  {"tract/simple.txt", 7},
                                                  {"burn-onnx/expectations.toml", 1615},
                                                  {"onnx-tests/xfails-ort.txt", 207},
                                                  {"onnx-tests/xfails-reference.txt", 24},
                                                  {"onnx-tests/skips-ort.txt", 2},
                                                  {"onnx-mlir/all_test_names.txt", 1694},
                                                  {"migraphx/issue-88.txt", 126},
                                                  {"onnx2c/CMakeLists.txt", 378 + 57 + 48}};
  for (const auto& [file, count] : lists)
    EXPECT_EQ(value_of(read_manifest(folder / file)).entries.size(), count) << file;
  const Manifest interpreter = value_of(read_manifest(folder / "openvino/interpreter-2020-10.manifest"));
  EXPECT_EQ(
      std::ranges::count(interpreter.entries, "INTERPRETER", [](const Entry& entry) { return entry.when.fixture; }),
      82);
}

}  // namespace
}  // namespace assay
