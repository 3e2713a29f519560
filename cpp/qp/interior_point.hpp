// Mehrotra's predictor–corrector method for one elastic problem on a chain:
//
//   minimise  [the chain's cost] + Σ (price × violation + ½ curvature × violation²),   subject to
//   the hard sides.
//
// A side is one end of a row's interval, with gap = scale × (z − bound). It has
// gap + violation = slack and multiplier + spare = price + curvature × violation, all four
// positive, and the method follows slack × multiplier = violation × spare = μ down to a final μ. A
// hard side has no violation.
#pragma once

#include <vector>

#include "base/budget.hpp"
#include "qp/row.hpp"
#include "riccati/newton_steps.hpp"

namespace pathep {

struct Side {
  std::size_t index;  // of its row
  double bound, scale;
  double price;      // per unit of gap; infinite if it is hard
  double width;      // to the opposite side, in units of gap
  double final_mu;   // 0 goes on to the tolerance
  double tolerance;  // of the gap, rounding aside
  double curvature = 0;
};

class InteriorPoint {
 public:
  explicit InteriorPoint(const ChainShape& shape);

  // The path that each solve starts from and moves.
  NewtonSteps& path() { return newton_; }
  // The sides of the next solve.
  std::vector<Side>& sides() { return sides_; }

  // Leaves the cost out, and stops as soon as no side is violated. `cost_curvature` is the largest
  // pivot of the cost alone. Each iteration takes one from `budget`. Both return whether they
  // converged.
  bool minimise_violation(Chain& chain, double cost_curvature, Budget& budget);
  bool minimise_cost(Chain& chain, Effort effort, Budget& budget);

  // After a solve: how far a side is violated, and the error of that; both in units of gap.
  double violation(int side) const { return -state_(side, kGap); }
  double tolerance(int side) const { return state_(side, kTolerance); }
  // Whether the last violation's multipliers prove, by Farkas' lemma, that no path keeps all sides.
  bool has_certificate(Chain& chain);
  // Gives the chain the path as its means, and the barrier terms as its sites.
  void write_solution(Chain& chain, const Rows& rows);

 private:
  enum Field {
    kSlack,
    kMultiplier,
    kViolation,
    kSpare,
    kGap,
    kTolerance,
    kFinal,  // the μ that it ends at
    kNear,   // 1 if it counts in the mean of μ
    kStiffness,
    kSlackTarget,  // of the two products, in this step
    kViolationTarget,
    kRest,  // the change of the gap at which the multiplier would not change
    kSlackStep,
    kMultiplierStep,
    kViolationStep,
    kSpareStep,
    kCurvature,
    kGive,  // ∂violation/∂multiplier

    kFields
  };

  auto all(Field field) { return state_.col(field).head(count_); }
  auto elastic(Field field) { return state_.col(field).head(elastic_); }
  void list_sides();
  void measure_gaps();
  bool is_feasible() { return (all(kGap) >= -2 * all(kTolerance)).all(); }
  void start_centred(double mu, double length);
  double excess_mu(double step);
  void scatter(NewtonSteps::RowField field, const Eigen::Ref<const Eigen::ArrayXd>& values);
  double find_direction(Chain& chain);
  bool iterate(Chain& chain, Effort effort, Budget& budget);

  NewtonSteps newton_;
  std::vector<Side> sides_;  // the elastic ones first
  Eigen::Array<double, Eigen::Dynamic, kFields> state_;
  Eigen::ArrayXd work_;
  int count_ = 0, elastic_ = 0;
  bool with_cost_ = false;
  double length_ = 1, cost_curvature_ = 1, proximal_ = 0;
};

}  // namespace pathep
