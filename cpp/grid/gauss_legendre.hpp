// The Gauss–Legendre rule on [0, 1]. It integrates a Gaussian over ±6.5 deviations to about 1e-8.
#pragma once

#include <cmath>

#include "base/types.hpp"

namespace pathep::grid {

struct GaussLegendre {
  static constexpr int kPoints = 24;
  using Points = Eigen::Array<double, kPoints, 1>;

  Points nodes, weights;  // ascending

  static const GaussLegendre& rule() {
    static const GaussLegendre instance;
    return instance;
  }

 private:
  GaussLegendre() {  // Newton's method on the Legendre polynomial
    Points x = -(M_PI / (kPoints + 0.5) * Points::LinSpaced(0.75, kPoints - 0.25)).cos(), slope;
    for (int iteration = 0; iteration < 6; ++iteration) {
      Points before = Points::Ones(), value = x;
      for (int k = 2; k <= kPoints; ++k) {
        before = ((2 * k - 1) * x * value - (k - 1) * before) / k;
        before.swap(value);
      }
      slope = kPoints * (before - x * value) / (1 - x * x);
      x -= value / slope;
    }
    nodes = (x + 1) / 2;
    weights = 1 / ((1 - x * x) * slope * slope);
  }
};

}  // namespace pathep::grid
