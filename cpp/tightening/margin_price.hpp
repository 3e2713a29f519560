// What it costs to give up a deviation of margin. It is set above any multiplier that the costs
// alone could give a row, so that margins give way only where they conflict.
#pragma once

#include <utility>
#include <vector>

#include "tightening/margins.hpp"

namespace pathep {

struct MarginPrice {
  double of_deviation = 0;  // over λ; 0 until it is known
  double noise = 0;         // the most that a pressed row's deviation is, in its unit deviations
};

class MarginPricer {
 public:
  explicit MarginPricer(const ChainShape& shape)
      : factors_(paced_vector<decltype(factors_)>(std::size_t(shape.rows) * shape.capacity)) {}

  // It takes a pass over the chain without its sites, and then puts them back.
  MarginPrice price(const PlannedRows& plan, const VectorView& start, double margin);

 private:
  std::vector<std::pair<double, double>> factors_;
};

}  // namespace pathep
