#include "sqp/elastic_mode.hpp"

#include <algorithm>
#include <cmath>

namespace pathep {

double ElasticMode::violation(LinearisedQp& qp) const {
  Chain& chain = qp.chain();
  double total = 0;
  for (const Softened& own : rows_) {
    for (int i = 0; i < chain.length(); ++i) {
      const Row& row = qp.row(i, own.index);
      if (own.index >= chain.row_count(i) || row.bounds.is_open()) continue;
      total += row.limit.violation(chain.site(i, own.index).mean) / own.unit;
    }
  }
  return total;
}

void ElasticMode::write_prices(LinearisedQp& qp) const {
  Vector prices = Vector::Constant(qp.chain().shape().rows, kInfinity);
  double price = price_;
  for (std::size_t k = 0; k < rows_.size(); ++k) {
    if (k > 0 && rows_[k].rank > rows_[k - 1].rank) price *= kSettings.sqp.elastic_weight;
    prices[rows_[k].index] = price / rows_[k].unit;
  }
  qp.soften(prices);
}

bool ElasticMode::enter(LinearisedQp& qp, double cost) {
  Chain& chain = qp.chain();
  const std::size_t before = rows_.size();
  for (int index = 0; index < chain.shape().rows; ++index) {
    for (int i = 0; i < chain.length(); ++i) {
      const Row& row = qp.row(i, index);
      if (index >= chain.row_count(i) || row.bounds.is_open() || !(row.unit_variance > 0) ||
          !breaks_limit(chain, qp.rows(), i, index))
        continue;
      rows_.push_back({index, row.rank, std::sqrt(row.unit_variance)});
      break;
    }
  }
  if (rows_.size() == before) return false;
  std::sort(rows_.begin(), rows_.end(),
            [](const Softened& a, const Softened& b) { return a.rank < b.rank; });
  price_ = kSettings.sqp.elastic_weight * (std::abs(cost) + 1) / violation(qp);
  write_prices(qp);
  return true;
}

bool ElasticMode::steer(LinearisedQp& qp, double cost) {
  const double left = violation(qp);
  if (left == 0) {
    leave(qp);
    return true;
  }
  const double wanted = kSettings.sqp.elastic_weight * (std::abs(cost) + 1) / left;
  if (!(wanted > kSettings.sqp.elastic_rise * price_)) return false;
  price_ = std::min(wanted, kSettings.sqp.elastic_weight * price_);
  write_prices(qp);
  return true;
}

void ElasticMode::leave(LinearisedQp& qp) {
  if (!is_on()) return;
  *this = {};
  write_prices(qp);
}

}  // namespace pathep
