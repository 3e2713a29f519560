#include "smc/tally.hpp"

#include <algorithm>
#include <cmath>
#include <tuple>

#include "base/settings.hpp"

namespace pathep::smc {
namespace {

template <class Visit>  // visit(tally, its share of the evidence)
void for_each_survivor(const std::vector<Tally>& tallies, double log_evidence, Visit visit) {
  for (const Tally& tally : tallies) {
    const double share = std::exp(tally.log_evidence - log_evidence);
    if (share > 0) visit(tally, share);
  }
}

// Weights that fall off so steeply show that the samples have not reached the paths that matter.
// Copying alone leaves a small population with few families, so fewer are asked of it.
bool is_degenerate(const std::vector<Tally>& tallies, double log_evidence, std::int64_t samples) {
  std::int64_t paths = 0, families = 0;
  for_each_survivor(tallies, log_evidence, [&](const Tally& tally, double share) {
    if (share > kNegligibleShare) paths += tally.paths, families += tally.families;
  });
  return paths < kSettings.sampler.fewest_paths ||
         (families < kSettings.sampler.fewest_families &&
          families * kSettings.sampler.samples_per_family < samples);
}

// The evidence's relative variance, widened so that 1.96 deviations are about Student's 95% point.
double spread_of_islands(const std::vector<Tally>& tallies, double log_evidence) {
  const auto count = static_cast<double>(tallies.size());
  double squares = 0;
  for (const Tally& tally : tallies)
    squares += square(std::exp(tally.log_evidence - log_evidence) - 1 / count);
  return squares * count / (count - 1) * square(1 + 1.4 / (count - 1));
}

void pool_paths(const std::vector<Tally>& tallies, const Tally& best, Estimate& estimate) {
  const auto n = static_cast<int>(std::lround(std::sqrt(best.covariances.cols())));
  estimate.means = best.means;
  estimate.covariances.setZero(best.covariances.rows(), best.covariances.cols());
  for_each_survivor(tallies, estimate.log_evidence, [&](const Tally& tally, double share) {
    estimate.means += share * (tally.means - best.means);
  });
  Vector offset(n);
  for_each_survivor(tallies, estimate.log_evidence, [&](const Tally& tally, double share) {
    estimate.covariances += share * tally.covariances;
    for (Eigen::Index i = 0; i < tally.means.rows(); ++i) {
      offset = (tally.means.row(i) - estimate.means.row(i)).head(n);
      Eigen::Map<Matrix>(estimate.covariances.row(i).data(), n, n) +=
          share * offset.lazyProduct(offset.transpose());
    }
  });
}

}  // namespace

Estimate pool(const std::vector<Tally>& tallies, std::int64_t samples, bool by_islands,
              const VectorView& control_variance) {
  Estimate estimate;
  const Tally& best = *std::max_element(tallies.begin(), tallies.end(), [](auto& a, auto& b) {
    return std::tuple(a.log_evidence, a.extinction.step, -a.extinction.violation) <
           std::tuple(b.log_evidence, b.extinction.step, -b.extinction.violation);
  });
  if (!best.survived()) {
    estimate.extinction = best.extinction;
    estimate.control_error = control_variance.cwiseSqrt();
    return estimate;
  }
  double total = 0;
  for_each_survivor(tallies, best.log_evidence,
                    [&](const Tally&, double share) { total += share; });
  estimate.log_evidence = best.log_evidence + std::log(total);

  double concentration = 0, relative_variance = 0;
  estimate.control = best.control;
  for_each_survivor(tallies, estimate.log_evidence, [&](const Tally& tally, double share) {
    estimate.control += share * (tally.control - best.control);
    concentration += square(share) * tally.concentration;
    const double kept = (1 - tally.concentration) / std::max(1 - tally.baseline, 0.5);
    relative_variance += square(share) * (1 - kept);
  });
  estimate.degenerate = is_degenerate(tallies, estimate.log_evidence, samples);
  if (by_islands) relative_variance = spread_of_islands(tallies, estimate.log_evidence);
  // Few families hide their own spread, by about this much; it is negligible once there are many.
  Vector variance = square(concentration) * control_variance;
  for_each_survivor(tallies, estimate.log_evidence, [&](const Tally& tally, double share) {
    const Eigen::ArrayXd offset = tally.control - estimate.control;
    variance.array() +=
        square(share) * (tally.second_moment.array() +
                         offset * (2 * tally.first_moment.array() + tally.concentration * offset));
  });
  estimate.control_error = variance.cwiseMax(0).cwiseSqrt();
  estimate.effective_samples = std::clamp<double>(1 / concentration, 1, samples);
  // No run can resolve less than one sample's share. The log of a log-normal has this variance.
  const double resolution = 1 / (samples + 1.0);
  estimate.log_evidence_error =
      std::sqrt(-std::log1p(-std::clamp(relative_variance, square(resolution), 1 - resolution)));
  if (best.means.size() > 0) pool_paths(tallies, best, estimate);
  return estimate;
}

}  // namespace pathep::smc
