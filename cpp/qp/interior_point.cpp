#include "qp/interior_point.hpp"

#include <algorithm>
#include <cmath>

#include "base/threads.hpp"

namespace pathep {
namespace {

constexpr const Settings::InteriorPoint& kMethod = kSettings.interior_point;

}  // namespace

InteriorPoint::InteriorPoint(const ChainShape& shape)
    : newton_(shape),
      state_(Eigen::Index{4} * shape.rows * shape.capacity, int{kFields}),
      work_(state_.rows()) {
  sides_.reserve(state_.rows());
}

void InteriorPoint::list_sides() {
  const auto hard = std::partition(sides_.begin(), sides_.end(),
                                   [](const Side& side) { return side.price < kInfinity; });
  count_ = static_cast<int>(sides_.size());
  elastic_ = static_cast<int>(hard - sides_.begin());
  measure_gaps();
}

void InteriorPoint::measure_gaps() {
  const auto values = newton_.rows(NewtonSteps::kValue);
  const auto magnitudes = newton_.rows(NewtonSteps::kMagnitude);
  for (int i = 0; i < count_; ++i) {
    const Side& side = sides_[i];
    const double magnitude = magnitudes[side.index] + std::abs(side.bound);
    const double tolerance = side.tolerance + rounding_of_row(magnitude * std::abs(side.scale));
    // An equality is widened by its tolerance, which gives it an interior.
    state_(i, kGap) =
        side.scale * (values[side.index] - side.bound) + std::max(tolerance - side.width, 0.0) / 2;
    state_(i, kTolerance) = tolerance;
  }
}

// Puts each side on the central path. A hard side near its bound starts `length` from it.
void InteriorPoint::start_centred(double mu, double length) {
  for (int i = 0; i < count_; ++i) {
    const double gap = state_(i, kGap), width = sides_[i].width;
    const double room = width > 0 ? std::min(length, width / 4) : length;
    double slack = std::max({std::abs(gap), kMethod.start_slack * room, tolerance(i)});
    double violation = 0, spare = kInfinity;
    const double price = sides_[i].price, curvature = state_(i, kCurvature) = sides_[i].curvature;
    if (i < elastic_) {  // slack − violation = gap, and μ/slack + μ/violation = about the price
      const double raised = price / 2 + std::sqrt(square(price / 2) + curvature * mu),
                   least = mu / raised;
      const double sum = std::hypot(least, gap / 2) + std::abs(gap) / 2;
      slack = least + sum, violation = least + least * (least / sum);
      if (gap < 0) std::swap(slack, violation);
      spare = mu / violation + curvature * (violation - least);
    }
    state_.row(i).head<4>() << slack, mu / slack, violation, spare;
  }
}

// The mean of the products above their final values, after a step of this length.
double InteriorPoint::excess_mu(double step) {
  const auto of_slacks =
      (all(kSlack) + step * all(kSlackStep)) * (all(kMultiplier) + step * all(kMultiplierStep));
  const auto of_violations = (elastic(kViolation) + step * elastic(kViolationStep)) *
                             (elastic(kSpare) + step * elastic(kSpareStep));
  return ((all(kNear) * (of_slacks - 2 * all(kFinal)).max(0.0)).sum() +
          (elastic(kNear) * (of_violations - 2 * elastic(kFinal)).max(0.0)).sum()) /
         std::max(all(kNear).sum() + elastic(kNear).sum(), 1.0);
}

// From the sides' units to their rows'.
void InteriorPoint::scatter(NewtonSteps::RowField field,
                            const Eigen::Ref<const Eigen::ArrayXd>& values) {
  auto sums = newton_.rows(field);
  sums.setZero();
  for (int i = 0; i < count_; ++i) {
    const double scale = sides_[i].scale;
    sums[sides_[i].index] += values[i] * (field == NewtonSteps::kStiffness ? square(scale) : scale);
  }
}

// Newton's equations make each multiplier linear in its gap: it changes by
// stiffness × (rest − the gap's change). Returns the step length at which the first variable is 0.
double InteriorPoint::find_direction(Chain& chain) {
  auto work = work_.head(count_);
  all(kSlackTarget) /= all(kMultiplier);
  elastic(kViolationTarget) = elastic(kGive) * (elastic(kViolationTarget) / elastic(kViolation) +
                                                elastic(kCurvature) * elastic(kViolation));
  all(kRest) = all(kSlackTarget) - all(kGap);
  elastic(kRest) -= elastic(kViolationTarget);
  scatter(NewtonSteps::kForce, work = all(kMultiplier) + all(kStiffness) * all(kRest));
  if (!std::isfinite(newton_.solve(chain, with_cost_))) return 0;

  const auto changes = newton_.rows(NewtonSteps::kChange);
  for (int i = 0; i < count_; ++i) work[i] = sides_[i].scale * changes[sides_[i].index];
  all(kMultiplierStep) = all(kStiffness) * (all(kRest) - work);
  work = all(kMultiplierStep) / all(kMultiplier);
  all(kSlackStep) = all(kSlackTarget) - all(kSlack) * (1 + work);
  double fall = count_ > 0 ? -work.min(all(kSlackStep) / all(kSlack)).minCoeff() : 0;
  if (elastic_ > 0) {
    elastic(kViolationStep) =
        elastic(kViolationTarget) - elastic(kViolation) + elastic(kGive) * elastic(kMultiplierStep);
    elastic(kSpareStep) = elastic(kCurvature) * elastic(kViolationStep) - elastic(kMultiplierStep);
    fall = std::max(fall, -(elastic(kSpareStep) / elastic(kSpare))
                               .min(elastic(kViolationStep) / elastic(kViolation))
                               .minCoeff());
  }
  return std::isnan(fall) ? 0 : 1 / std::max(fall, 0.0);
}

bool InteriorPoint::iterate(Chain& chain, Effort effort, Budget& budget) {
  all(kSlackStep) = all(kMultiplierStep) = all(kViolationStep) = all(kSpareStep) = all(kGive) = 0;
  double unfinished = 1, best = kInfinity;  // the share of the first dual residual that is left
  for (int iteration = 0, stalls = 0;; ++iteration, budget.spend()) {
    checkpoint();
    const double least =
        with_cost_ ? square(kMethod.final_accuracy * newton_.largest_noise(chain)) : 0;
    for (int i = 0; i < count_; ++i) {  // no slack need be less than its tolerance
      const double given = sides_[i].final_mu > 0 ? sides_[i].final_mu : tolerance(i);
      state_(i, kFinal) = std::max({given, least, state_(i, kMultiplier) * tolerance(i)});
    }
    // The least violation is seldom unique, and sides out of reach must not steer which one is
    // found.
    all(kNear) =
        (all(kGap) < (with_cost_ ? kInfinity : kMethod.certified_radius * length_)).cast<double>();
    const double mu = excess_mu(0);
    const double least_final = count_ > 0 ? all(kFinal).minCoeff() : 0;
    const bool holds = (all(kGap) + all(kViolation) >= -2 * all(kTolerance)).all();

    if (!with_cost_ && is_feasible()) return true;
    if (mu <= kMethod.final_excess[effort] * least_final && holds &&
        unfinished < kMethod.dual_tolerance)
      return true;
    const double distance = mu * (unfinished + kMethod.tolerance);
    stalls = distance < kSettings.ep.progress * best ? 0 : stalls + 1;
    if (stalls == 0) best = distance;
    if (stalls == kMethod.stall_limit || iteration == kMethod.most_iterations ||
        !budget.allows({Piece::kNewtonStep}, chain.length()))
      return holds && unfinished < square(kMethod.dual_tolerance);
    const Budget::Timer timer(budget, Piece::kNewtonStep, chain.length());

    elastic(kGive) =
        elastic(kViolation) / (elastic(kSpare) + elastic(kCurvature) * elastic(kViolation));
    // The tolerance is a dual regularisation: it keeps the multipliers' changes above rounding.
    all(kStiffness) = 1 / ((all(kSlack) + all(kTolerance)) / all(kMultiplier) + all(kGive));
    scatter(NewtonSteps::kStiffness, all(kStiffness));
    if (with_cost_) {
      newton_.factorise(chain, 1, 0);
    } else {  // in the cost's own metric, which holds an unstable mode that no limit sees
      const double mean_mu = std::max(mu, least_final);
      proximal_ = mean_mu / square(kMethod.proximal_radius * length_);
      newton_.factorise(chain, proximal_ / cost_curvature_, proximal_);
    }
    all(kSlackTarget) = all(kFinal).min(all(kSlack) * all(kMultiplier));
    elastic(kViolationTarget) = elastic(kFinal).min(elastic(kViolation) * elastic(kSpare));
    const double predicted = std::min(find_direction(chain), 1.0);

    const double centre = mu > 0 ? mu * std::pow(std::min(excess_mu(predicted) / mu, 1.0), 3) : 0;
    all(kSlackTarget) =
        all(kFinal).max(centre) - predicted * all(kSlackStep) * all(kMultiplierStep);
    elastic(kViolationTarget) =
        elastic(kFinal).max(centre) - predicted * elastic(kViolationStep) * elastic(kSpareStep);
    all(kSlackTarget) = all(kSlackTarget).max(kMethod.least_target * all(kFinal).max(centre));
    elastic(kViolationTarget) =
        elastic(kViolationTarget).max(kMethod.least_target * elastic(kFinal).max(centre));
    const double fraction =
        kMethod.least_fraction + predicted * (kMethod.largest_fraction - kMethod.least_fraction);
    const double step = std::min(fraction * find_direction(chain), 1.0);
    if (!(step > 0)) return false;

    newton_.take_step(chain, step);
    measure_gaps();
    all(kSlack) += step * all(kSlackStep);
    all(kMultiplier) += step * all(kMultiplierStep);
    elastic(kViolation) += step * elastic(kViolationStep);
    elastic(kSpare) += step * elastic(kSpareStep);
    unfinished *= 1 - step;
  }
}

bool InteriorPoint::minimise_violation(Chain& chain, double cost_curvature, Budget& budget) {
  list_sides();
  if (is_feasible()) return true;
  with_cost_ = false;
  cost_curvature_ = cost_curvature;
  // A violation that is only rounding says nothing of how far the path may have to move.
  length_ = std::max(-all(kGap).minCoeff(), 1.0);
  double total = 0;
  for (int i = 0; i < count_; ++i) {
    const double price = i < elastic_ ? sides_[i].price : 1;
    total += std::max(violation(i), 0.0) * price;
    if (i < elastic_)
      length_ = std::max(length_, sides_[i].final_mu / price),
      total = std::max(total, sides_[i].final_mu);
  }
  start_centred(total, -all(kGap).minCoeff());
  return iterate(chain, Effort::kConverged, budget);
}

// The step to the cost's own minimum gives the scales: its decrement bounds the duality gap. Where
// the cost is nearly linear, only the share of the step that the intervals have room for counts.
bool InteriorPoint::minimise_cost(Chain& chain, Effort effort, Budget& budget) {
  list_sides();
  with_cost_ = true;
  newton_.rows(NewtonSteps::kStiffness) = newton_.rows(NewtonSteps::kForce) = 0;
  newton_.factorise(chain, 1, 0);
  double total = newton_.solve(chain, true);
  const auto changes = newton_.rows(NewtonSteps::kChange);
  const auto change = [&](int i) { return std::abs(sides_[i].scale * changes[sides_[i].index]); };
  double asked = 1, room = 1;
  for (int i = 0; i < count_; ++i) {
    if (!(sides_[i].width > 0 && sides_[i].width < kInfinity)) continue;
    asked = std::max(asked, change(i));
    room = std::max(room, std::min(change(i), sides_[i].width));
  }
  total *= room / asked;
  length_ = 1;
  for (int i = 0; i < count_; ++i) {
    length_ = std::max({length_, change(i) * room / asked, violation(i)});
    const double depth = std::max(violation(i), 0.0);
    if (i < elastic_) total += (sides_[i].price + sides_[i].curvature * depth) * depth;
  }

  start_centred(std::max(total, 1.0), length_);
  return iterate(chain, effort, budget);
}

// One more Newton step balances the multipliers y, but for the proximal term. Then Σ y × gap is the
// same on all paths, up to that imbalance, and if it is negative, none keeps all the sides.
bool InteriorPoint::has_certificate(Chain& chain) {
  scatter(NewtonSteps::kForce, all(kMultiplier));
  double imbalance = std::sqrt(proximal_ * newton_.solve(chain, false)), weighted_gap = 0;
  const auto changes = newton_.rows(NewtonSteps::kChange);
  for (int i = 0; i < count_; ++i) {
    const double balanced =
        state_(i, kMultiplier) - state_(i, kStiffness) * sides_[i].scale * changes[sides_[i].index];
    weighted_gap += std::max(balanced, 0.0) * (state_(i, kGap) + tolerance(i));
    imbalance += std::max(-balanced, 0.0);
  }

  return weighted_gap + imbalance * kMethod.certified_radius * length_ < 0;
}

void InteriorPoint::write_solution(Chain& chain, const Rows& rows) {
  newton_.write_means(chain);
  scatter(NewtonSteps::kForce, all(kMultiplier));
  chain.clear_sites();
  chain.for_each_site([&](int, Site& site) {
    const std::size_t index = chain.index(site);
    const double stiffness = newton_.rows(NewtonSteps::kStiffness)[index];
    if (!with_cost_ || !(stiffness > 0)) return;
    site.precision =
        std::min(stiffness, kSettings.ep.sharpest / reference_variance(rows[index], site));
    site.shift = newton_.rows(NewtonSteps::kForce)[index] + site.precision * site.mean;
  });
}

}  // namespace pathep
