#include "tightening/margin_price.hpp"

#include <algorithm>
#include <cmath>
#include <functional>
#include <tuple>

namespace pathep {

// The limits move the path by D in the costs' own metric, and one row needs a multiplier of at most
// D over its unit deviation for that. Multipliers that are in conflict cancel in D.
MarginPrice MarginPricer::price(const PlannedRows& plan, const VectorView& start, double margin) {
  Chain& chain = plan.chain;
  chain.for_each_site([&](int, Site& site) {
    factors_[chain.index(site)] = {std::exchange(site.precision, 0), std::exchange(site.shift, 0)};
  });
  chain.touch(chain.length() - 1);
  double work = 0;  // the multipliers' over the way from the free path, which is D²
  double paid = 0;  // the D that the soft limits' prices would give, if the hard ones let them
  double pull = 0, noise = 1;  // D, and σ over the unit deviation
  const auto measure = [&](const Site& site, double mean, double variance) {
    const std::size_t index = chain.index(site);
    const Row& row = plan.rows[index];
    const auto [precision, shift] = factors_[index];
    work += (shift - precision * site.mean) * (site.mean - mean);
    if (!row.is_hard() && row.limit.excess(site.mean) > 0 && shift != 0)
      paid += row.price * std::sqrt(std::max(variance, 0.0));
    if (!row.is_hard() || row.bounds.is_open() || !(variance > 0)) return;
    const double outside = row.bounds.excess(mean) / std::sqrt(variance);
    if (outside > pull) pull = outside;
    if ((outside > 0 || precision > 0) && row.unit_variance > 0) {
      noise = std::max(noise, plan.responses[index].deviation /
                                  std::sqrt(std::min(variance, row.unit_variance)));
    }
  };
  chain.visit_marginals(start, std::cref(measure), {});
  chain.for_each_site(
      [&](int, Site& site) { std::tie(site.precision, site.shift) = factors_[chain.index(site)]; });
  chain.touch(chain.length() - 1);
  if (work > square(pull) && work < kInfinity) pull = std::sqrt(work);

  pull += paid;
  return {kSettings.margins.price * noise * (pull + std::max(margin, 1.0) * noise), noise};
}

}  // namespace pathep
