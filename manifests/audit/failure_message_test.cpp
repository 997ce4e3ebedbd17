#include "manifests/audit/failure_message.h"

#include <gtest/gtest.h>

namespace assay {
namespace {

TEST(FailureMessage, FindsTheCauseInEachRuntimesMessage) {
  const struct {
    const char *message, *step, *cause;
  } samples[] = {
      {"test_data_set_1: output 0 'y': the shape is [1], expected []", "", "the shape is [1], expected []"},
      {"KeyError: 'x'", "", "KeyError: 'x'"},
      {"failed at a/b.cpp:12", "", "failed at a/b.cpp:12"},
      {"Fail: [ONNXRuntimeError] : 1 : FAIL : Load model from model.onnx failed:Exception during loading: no type", "",
       "no type"},
      {"Fail: [ONNXRuntimeError] : 6 : RUNTIME_EXCEPTION : Non-zero status code returned while running Pad node. "
       "Name:'' Status Message: /a/pad.cc:39 void onnxruntime::Pad::Check(const Shape&) const Negative pads",
       "Pad", "Negative pads"},
      {R"(TractError: Translating node #5 "y" Slice ToTypedTranslator | Caused by: | 0: in output_facts | 1: not const)",
       "TractError: Translating Slice", "not const"},
      {"error: OpenCV(5.1.0) /io/net.cpp:105: error: (-215:Assertion failed) !empty() in function 'forward'", "",
       "Assertion failed: !empty()"},
      {"RuntimeError: Unsupported type | Exception from src/core.cpp:105: | Check 'false' failed at "
       "src/frontend.cpp:47: | Loading input model",
       "", "Unsupported type"},
      {"RuntimeError: -- Conversion is failed for: Pad-25 | Exception from src/core.cpp:105: | Exception from "
       "src/pad.cpp:32: | Unsupported padding mode: [wrap] | Summary:",
       "Conversion is failed for: Pad-25", "Unsupported padding mode: [wrap]"},
  };
  for (const auto& [message, step, cause] : samples) {
    const FailureMessage parsed = FailureMessage::parse(message);
    EXPECT_EQ(parsed.step, step) << message;
    EXPECT_EQ(on_one_line(parsed.cause), cause) << message;
  }
}

}  // namespace
}  // namespace assay
