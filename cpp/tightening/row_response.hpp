// How soon the controls can move a row, and how far the noise moves it before then.
#pragma once

#include <vector>

#include "problem/problem.hpp"
#include "tightening/passive_dynamics.hpp"

namespace pathep {

struct RowResponse {
  static constexpr int kNever = 1 << 30;

  // A row of relative degree r + 1 cannot be moved in the next r steps, which get no back-off.
  // Those before `first_movable` are only checked.
  int relative_degree = 0, first_movable = 0;
  double deviation = 0;       // that no feedback can prevent
  double least_back_off = 0;  // against rounding, where the control has no noise
  double unit_variance = 1;   // of the row under one step of planning noise

  // That of row / unit.
  RowResponse in_units(double unit) const;
};

class RowResponses {
 public:
  // Its arguments must outlive this object and its copies. Only with `skips_weak_lags` does a
  // response that is tiny against the next count as none.
  RowResponses(const Problem& problem, const PassiveDynamics& passive, bool skips_weak_lags);

  // Of on_state·x[step+1] + on_control·u[step] + on_rate·(u[step] − u[step−1]). Steps before
  // `earliest` are taken to be like it.
  RowResponse of(const Jacobians& plant, Step step, Step earliest, const VectorView& on_state,
                 const VectorView& on_control, const VectorView& on_rate);

 private:
  // What one step's noise, `lag` steps earlier, does to the row; all are variances.
  struct Lag {
    double planning, plant, estimate;
  };
  class Lags;

  int find_relative_degree(Lags& lags) const;

  const Problem* problem_;
  const PassiveDynamics* passive_;
  bool skips_weak_lags_;
  Vector row_, next_row_, input_;
  std::vector<Lag> lags_;
};

}  // namespace pathep
