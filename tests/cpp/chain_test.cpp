// The chain against dense linear algebra, at sizes on both sides of each kernel's.
#include <gtest/gtest.h>

#include "dense.hpp"

namespace pathep::test {
namespace {

class ChainOfSize : public testing::TestWithParam<int> {
 protected:
  static constexpr int kStages = 7;

  ChainOfSize() : dense(GetParam(), 1 + GetParam() / 3, kStages, GetParam()) {
    for (int i = 0; i < kStages; i += 2) dense.add_site(i, 1 + i, 2 - i);
  }

  DenseChain dense;
};

TEST_P(ChainOfSize, HasTheDenseMeans) {
  dense.chain.propagate_means(dense.start);
  EXPECT_TRUE(dense.chain_noises().isApprox(dense.mean(), 1e-10));
  for (int i = 0; i < kStages; ++i)
    EXPECT_NEAR(dense.chain.site(i, 0).mean, dense.row_means()[i], 1e-9);
}

TEST_P(ChainOfSize, HasTheDenseVariances) {
  Vector variances = Vector::Zero(kStages);
  dense.chain.visit_marginals(dense.start,
                              [&](const Site& site, double, double variance) {
                                variances[dense.chain.index(site)] = variance;
                              },
                              {});
  EXPECT_TRUE(variances.isApprox(dense.row_covariance().diagonal(), 1e-10));
}

TEST_P(ChainOfSize, HasTheDenseDeterminant) {
  dense.chain.backward();
  EXPECT_NEAR(dense.chain.log_volume(), -0.5 * std::log(dense.precision.determinant()), 1e-9);
}

TEST_P(ChainOfSize, PassesBackOverAStageThatChanged) {
  dense.chain.propagate_means(dense.start);
  dense.add_site(3, 50, -20);
  Vector first(dense.chain.shape().noises);
  dense.chain.first_noise(dense.start, first);
  EXPECT_TRUE(first.isApprox(dense.mean().head(first.size()), 1e-10));
}

// Bellman's principle.
TEST_P(ChainOfSize, KeepsTheRestOfItsPathWhenTheWindowMoves) {
  dense.chain.propagate_means(dense.start);
  const Vector reached = dense.chain.mean(1), last = dense.chain.mean(kStages - 1);
  dense.chain.pop_front(2);
  dense.chain.touch(kStages - 3);
  dense.chain.propagate_means(reached);
  EXPECT_TRUE(dense.chain.mean(kStages - 3).isApprox(last, 1e-10));
}

INSTANTIATE_TEST_SUITE_P(States, ChainOfSize, testing::Values(1, 2, 3, 4, 5, 8, 9, 12, 16, 17, 30));

}  // namespace
}  // namespace pathep::test
