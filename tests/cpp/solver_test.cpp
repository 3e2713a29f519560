// EP and the elastic problem, against closed forms and a search of every active set.
#include "qp/solver.hpp"

#include <gtest/gtest.h>

#include "dense.hpp"

namespace pathep::test {
namespace {

Outcome solve(Chain& chain, const Rows& rows, const Vector& start) {
  Solver solver(chain.shape());
  Budget budget(kSettings.ep.most_sweeps);
  const Outcome outcome = solver.solve(chain, rows, start, Effort::kConverged, false, 0, budget);
  solver.complete_means(chain, start);
  return outcome;
}

// One step x = w, with every row on x.
std::pair<Outcome, double> solve_scalar(const Rows& rows) {
  const int count = static_cast<int>(rows.size());
  Chain chain({1, 1, count, 1});
  chain.push_back();
  chain.set_dynamics(0, Matrix::Ones(1, 1), Matrix::Ones(1, 1));
  for (int row = 0; row < count; ++row) chain.set_row(0, row, Vector::Ones(1));
  const Outcome outcome = solve(chain, rows, Vector::Zero(1));
  return {outcome, chain.noise_mean(0)[0]};
}

Row hard(Interval limit, int rank = 0) {
  Row row{limit, limit};
  row.rank = rank;
  return row;
}

// The rows' values at the least cost with z ≤ upper: the one active set that meets the KKT
// conditions.
Vector by_active_sets(const Vector& free, const Matrix& covariance, const Vector& upper) {
  for (int set = 0; set < 1 << free.size(); ++set) {
    std::vector<int> active;
    for (int i = 0; i < free.size(); ++i) {
      if ((set >> i & 1) != 0) active.push_back(i);
    }
    const Vector multipliers =
        Matrix(covariance(active, active)).llt().solve(Vector((free - upper)(active)));
    Vector values = free - Matrix(covariance(Eigen::seqN(0, free.size()), active)) * multipliers;
    if ((multipliers.array() >= 0).all() && (values.array() <= upper.array() + 1e-6).all())
      return values;
  }
  return Vector::Constant(free.size(), NAN);
}

TEST(Solver, GivesOneRowItsTruncatedMean) {
  for (const double lower : {-2.0, 0.0, 1.5, 6.0}) {
    const auto [outcome, mean] = solve_scalar({hard({lower, kInfinity})});
    const double wanted =
        std::sqrt(2 / M_PI) * std::exp(-lower * lower / 2) / std::erfc(lower / M_SQRT2);
    EXPECT_EQ(outcome.status, Status::kOk);
    EXPECT_FALSE(outcome.work.fell_back);
    EXPECT_NEAR(mean, wanted, 1e-7);
  }
}

// Limits a million deviations away leave the noise no part, so both methods must solve the QP.
TEST(Solver, SolvesTheQuadraticProgramWhereNoiseIsNegligible) {
  constexpr int kStages = 8;
  for (int seed = 0; seed < 40; ++seed) {
    DenseChain dense(3, 2, kStages, seed);
    const Vector upper = dense.row_means() + 1e6 * dense.draw(kStages, 1);
    Rows rows;
    for (const double bound : upper) rows.push_back(hard({-kInfinity, bound}));
    const Vector wanted = by_active_sets(dense.row_means(), dense.row_covariance(), upper);
    const auto error = [&] {
      return (dense.free_rows + dense.rows * dense.chain_noises() - wanted).norm();
    };

    EXPECT_EQ(solve(dense.chain, rows, dense.start).status, Status::kOk) << seed;
    EXPECT_LT(error(), 1e-6 * wanted.norm() + 1) << seed;

    dense.chain.clear_sites();
    ElasticSolver elastic(dense.chain.shape());
    Rows relaxed;
    Budget budget(kSettings.ep.most_sweeps);
    EXPECT_EQ(elastic.solve(dense.chain, rows, dense.start, relaxed, Effort::kConverged, budget),
              Status::kOk)
        << seed;
    elastic.write_solution(dense.chain, relaxed);
    EXPECT_LT(error(), 1e-6 * wanted.norm() + 1) << seed;
  }
}

TEST(Solver, BreaksTheLimitOfLowerRank) {
  for (const int rank : {-1, 1}) {
    const auto [outcome, mean] = solve_scalar({hard({2, kInfinity}, rank), hard({-kInfinity, 1})});
    EXPECT_EQ(outcome.status, Status::kInfeasible);
    EXPECT_NEAR(mean, rank > 0 ? 2 : 1, 1e-4);
  }
}

TEST(Solver, NeverBreaksAnActuatorsLimit) {
  const auto [outcome, mean] =
      solve_scalar({hard({1e9, kInfinity}, 1000), hard({-1, 1}, kActuatorRank)});
  EXPECT_EQ(outcome.status, Status::kInfeasible);
  EXPECT_LE(mean, 1 + 1e-9);
}

TEST(Solver, GivesUpMarginsBeforeLimits) {
  const auto with_margin = [](Interval limit, Interval bounds) {
    Row row{limit, bounds};
    row.margin_force = 100, row.margin_compliance = 1e-3, row.deviation = 0.2;
    return row;
  };
  const auto [outcome, mean] = solve_scalar({with_margin({3, kInfinity}, {3.8, kInfinity}),
                                             with_margin({-kInfinity, 4}, {-kInfinity, 3.2})});
  EXPECT_EQ(outcome.status, Status::kOk);
  EXPECT_TRUE(outcome.work.margins_relaxed);
  EXPECT_NEAR(mean, 3.5, 0.01);  // each gives up as much as the other
}

// Far inside its penalty, a soft limit is a linear cost, which moves a unit Gaussian by its price.
TEST(Solver, ChargesASoftLimitItsPrice) {
  const auto [outcome, mean] = solve_scalar({{{50, kInfinity}, {50, kInfinity}, 1, 1, 7}});
  EXPECT_EQ(outcome.status, Status::kOk);
  EXPECT_NEAR(mean, 7, 1e-6);
}

TEST(Solver, SaysWhenItsBudgetRunsOut) {
  DenseChain dense(3, 1, 8, 0);
  const Rows rows(8, hard({5, 6}));
  Solver solver(dense.chain.shape());
  Budget budget(2);
  const Outcome outcome =
      solver.solve(dense.chain, rows, dense.start, Effort::kConverged, false, 0, budget);
  EXPECT_EQ(outcome.status, Status::kNotConverged);
  EXPECT_EQ(outcome.work.sweeps, 2);
}

}  // namespace
}  // namespace pathep::test
