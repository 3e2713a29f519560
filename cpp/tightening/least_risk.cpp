#include "tightening/least_risk.hpp"

#include <algorithm>
#include <cmath>

#include "base/pacer.hpp"
#include "tightening/linear_limits.hpp"

namespace pathep {

// Even from the middle of its interval, a row leaves it with a chance of 2 Φ(−half width / σ).
// Steps that are further apart than σ takes to build up have independent noise.
LeastRisk least_risk(const Problem& problem, Step steps) {
  if (problem.nonlinear || problem.bounds.empty() || !problem.has_noise()) return {};
  const PassiveDynamics passive(problem);
  LinearLimits limits(problem);
  RowResponses responses(problem, passive, true);
  const VaryingSteps varying = problem.varying_bounds().note(
      {&problem.linear.transition, &problem.linear.input, &problem.noise_cov,
       &problem.disturbance_cov, &problem.estimate_cov});
  const Step last =
      std::min(std::max<Step>(varying.last, 0) + problem.states + problem.delay, steps - 1);
  LeastRisk least;
  double hazard = 0, largest = 0;
  Pacer pacer;
  for (Step step = 0; step <= last; ++step) {
    pacer.spend(limits.size() * square(problem.states + 4.0));
    double own = 0;
    for (const LimitRow& row : limits.at(step, responses, problem.linear)) {
      const RowResponse& response = row.response;
      const Step span = Step{response.relative_degree} + problem.delay + 1;
      const bool has_noise =
          response.least_back_off == 0 || square(response.deviation) > 2 * response.unit_variance;
      if (!row.is_hard() || row.contradictory || step + 1 < span ||
          !(response.deviation > 0 && has_noise))
        continue;
      const double chance = std::erfc(row.limit.width() / (std::sqrt(8.0) * response.deviation));
      own = std::max(own, -std::log1p(-chance) / static_cast<double>(span));
      if (own > largest)
        largest = own, least.where = {step, row.upper_source.index, row.upper_source.row};
    }
    hazard += own * static_cast<double>(step < last ? 1 : steps - last);
  }
  least.risk = -std::expm1(-hazard);
  return least;
}

}  // namespace pathep
