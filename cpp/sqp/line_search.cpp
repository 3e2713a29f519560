#include "sqp/line_search.hpp"

#include <algorithm>

#include "base/settings.hpp"

namespace pathep {

LineSearchResult backtrack(const std::function<double(double)>& change, double slope, double length,
                           double noise) {
  const Settings::Sqp& sqp = kSettings.sqp;
  for (int tries = 1;; ++tries) {
    const double found = change(length);
    const bool decreased = found <= sqp.sufficient_decrease * length * slope + noise;
    if (decreased || tries == sqp.most_backtracks) return {length, decreased};
    const double to_vertex = -length * slope / (2 * (found - length * slope));
    length *= found < kInfinity ? std::clamp(to_vertex, sqp.shortest_backtrack, 0.5) : 0.5;
  }
}

double Relaxation::propose(const Matrix& step, double longest) const {
  if (last_.size() != step.size()) return 1;
  const double aitken =
      length_ * last_.cwiseProduct(last_ - step).sum() / (last_ - step).squaredNorm();
  return std::min({std::max(aitken > 0 ? aitken : 1.0, kSettings.sqp.least_relaxation), longest,
                   std::max(2 * length_, kSettings.sqp.least_relaxation)});
}

}  // namespace pathep
