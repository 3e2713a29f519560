// Step lengths, on functions whose minima are known.
#include "sqp/line_search.hpp"

#include <gtest/gtest.h>

#include <cmath>

#include "base/settings.hpp"

namespace pathep::test {
namespace {

TEST(Backtrack, TakesAWholeNewtonStep) {
  const LineSearchResult result = backtrack([](double t) { return t * t - 2 * t; }, -2, 1);
  EXPECT_TRUE(result.decreased);
  EXPECT_EQ(result.length, 1);
}

TEST(Backtrack, LandsOnTheVertexOfAParabola) {
  const LineSearchResult result = backtrack([](double t) { return 5 * t * t - 2 * t; }, -2, 1);
  EXPECT_TRUE(result.decreased);
  EXPECT_NEAR(result.length, 0.2, 1e-12);
}

TEST(Backtrack, RefusesADecreaseThatIsTooSmall) {
  EXPECT_LT(backtrack([](double t) { return 1.999 * t * t - 2 * t; }, -2, 1).length, 0.6);
}

TEST(Backtrack, RetreatsFromWhereTheFunctionIsNotDefined) {
  for (const double outside : {kInfinity, double{NAN}}) {
    const LineSearchResult result =
        backtrack([=](double t) { return t > 0.1 ? outside : -t; }, -1, 1);
    EXPECT_TRUE(result.decreased);
    EXPECT_EQ(result.length, 0.0625);
  }
}

TEST(Backtrack, ReportsADirectionThatClimbs) {
  int calls = 0;
  EXPECT_FALSE(backtrack([&](double t) { return ++calls, t; }, -1, 1).decreased);
  EXPECT_EQ(calls, kSettings.sqp.most_backtracks);
}

TEST(Backtrack, ForgivesARiseWithinTheNoise) {
  EXPECT_EQ(backtrack([](double) { return 1e-9; }, -1e-9, 1, 1e-8).length, 1);
}

// Whole steps of x ← x − gain × x diverge for a gain over 2.
TEST(Relaxation, LandsALinearIterationOnItsFixedPoint) {
  for (const double gain : {0.6, 1.9, 7.0}) {
    Relaxation relaxation;
    Matrix x = Matrix::Constant(2, 3, 5);
    for (int i = 0; i < 2; ++i) {
      const Matrix step = -gain * x;
      const double length = relaxation.propose(step, 4);
      relaxation.record(step, length);
      x += length * step;
    }
    EXPECT_LT(x.norm(), 1e-12) << gain;
  }
}

}  // namespace
}  // namespace pathep::test
