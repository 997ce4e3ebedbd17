// A backend's tests, some failing on purpose. check_example.cmake runs them under manifests.

#include <gtest/gtest.h>

#include <cstdlib>

namespace {

int saturating_add(int left, int right) { return std::min(left + right, 127); }

TEST(INTERPRETER, add) { EXPECT_EQ(saturating_add(1, 2), 3); }
TEST(INTERPRETER, add_wraps) { EXPECT_EQ(saturating_add(127, 1), -128); }
TEST(INTERPRETER, aborts) { std::abort(); }

TEST(BrokenProcess, DISABLED_exits) { std::exit(0); }

class Widths : public testing::TestWithParam<int> {};
TEST_P(Widths, holds) { EXPECT_EQ(saturating_add(GetParam(), 0), GetParam()); }
INSTANTIATE_TEST_SUITE_P(INTERPRETER, Widths, testing::Values(100, 200));

class BrokenFixture : public testing::Test {
 public:
  static void TearDownTestSuite() { ADD_FAILURE() << "outside any test"; }
};
TEST_F(BrokenFixture, passes) { EXPECT_EQ(saturating_add(0, 0), 0); }

}  // namespace
