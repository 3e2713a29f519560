// The elastic mode of Gill, Murray and Saunders. The least violation of linearised limits sees no
// curvature, so steps toward it zigzag. While a QP is infeasible, the limits that it had to break
// are therefore soft, at a price that dwarfs the cost, and the iteration converges as on any
// problem.
#pragma once

#include "sqp/linearised_qp.hpp"

namespace pathep {

class ElasticMode {
 public:
  bool is_on() const { return price_ > 0; }
  // Softens the limits that the chain's means break, although the controls move them. `cost` is the
  // path's, over λ. Returns whether there were any.
  bool enter(LinearisedQp& qp, double cost);
  // Raises the price as the violation falls, and leaves once there is none. Returns whether the QP
  // has changed.
  bool steer(LinearisedQp& qp, double cost);
  void leave(LinearisedQp& qp);

 private:
  // In unit deviations.
  double violation(LinearisedQp& qp) const;
  void write_prices(LinearisedQp& qp) const;

  struct Softened {
    int index, rank;
    double unit;
  };
  std::vector<Softened> rows_;
  double price_ = 0;  // of the lowest rank, per unit deviation
};

}  // namespace pathep
