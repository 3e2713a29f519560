#include "tightening/margin_price.hpp"

#include <algorithm>
#include <cmath>
#include <functional>
#include <tuple>

namespace pathep {

// A row that the costs alone would put D of its deviations outside has a multiplier of at most
// about D over its unit deviation, however many of the controls other limits have taken.
double MarginPricer::price(const PlannedRows& plan, const VectorView& start, double margin) {
  Chain& chain = plan.chain;
  chain.for_each_site([&](int, Site& site) {
    factors_[chain.index(site)] = {std::exchange(site.precision, 0), std::exchange(site.shift, 0)};
  });
  chain.touch(chain.length() - 1);
  double pull = 0, noise = 1;  // D, and σ over the unit deviation
  const auto measure = [&](const Site& site, double mean, double variance) {
    const std::size_t index = chain.index(site);
    const Row& row = plan.rows[index];
    if (!row.is_hard() || row.bounds.is_open() || !(variance > 0)) return;
    const double outside = row.bounds.excess(mean) / std::sqrt(variance);
    if (outside > pull) pull = outside;
    if ((outside > 0 || factors_[index].first > 0) && row.unit_variance > 0) {
      noise = std::max(noise, plan.responses[index].deviation /
                                  std::sqrt(std::min(variance, row.unit_variance)));
    }
  };
  chain.visit_marginals(start, std::cref(measure), {});
  chain.for_each_site(
      [&](int, Site& site) { std::tie(site.precision, site.shift) = factors_[chain.index(site)]; });
  chain.touch(chain.length() - 1);
  return kSettings.margins.price * noise * (pull + std::max(margin, 1.0) * noise);
}

}  // namespace pathep
