// How far each limit is moved inward, for all controllers. docs/formulation.md derives it.
//
// The margin counts in σ, the deviation of the row that no feedback can prevent. Where feedback is
// slow against the noise, σ grows along the horizon; and later steps keep part of each control
// limit in reserve for that feedback.
#pragma once

#include <vector>

#include "base/archive.hpp"
#include "base/settings.hpp"
#include "problem/problem.hpp"
#include "tightening/ancillary_controller.hpp"
#include "tightening/passive_dynamics.hpp"

namespace pathep {

// One row's tightening at one step, as a function of how many steps ahead that is.
struct BackOff {
  static constexpr int kNever = 1 << 30;

  // A row of relative degree r + 1 cannot be moved in the next r steps, which get no back-off.
  // Those before `first_movable` are only checked.
  int relative_degree = 0, first_movable = 0;
  int growth_steps = 0;
  double first = 0, last = 0;  // at `relative_degree`, and from `growth_steps` later on
  Reserve reserve;
  double shared_width = kInfinity;  // what parallel limits of other ranks leave of its interval
  double deviation = 0;             // σ, of which `first` is a multiple
  double unit_variance = 1;         // of the row under one step of planning noise

  Interval apply(Interval limit, Step lookahead, bool with_reserve = true) const;
  // Whether the interval is too narrow for all of `first`.
  bool is_cut_by(Interval limit) const {
    return first > kSettings.tightening.largest_back_off * std::min(limit.width(), shared_width);
  }
  // An obstacle's edge has no interval to limit the growth, which would close the gaps.
  BackOff at_edge() const;
  // That of (row − origin) / unit.
  BackOff in_units(double origin, double unit) const;
  // From this lookahead on, apply() no longer changes.
  int steady_from() const;
};

class Tightening {
 public:
  // Its arguments must outlive this object and its copies.
  Tightening(const Problem& problem, const PassiveDynamics& passive, double margin);

  // Sizes the reserves for the plant at one step. Allocates.
  void measure_ancillary(const Jacobians& plant, Step step) { ancillary_.measure(plant, step); }

  // The back-off of on_state·x[step+1] + on_control·u[step] + on_rate·(u[step] − u[step−1]).
  // Steps before `earliest` are taken to be like it.
  BackOff of(const Jacobians& plant, Step step, Step earliest, const VectorView& on_state,
             const VectorView& on_control, const VectorView& on_rate);

  void archive(Archive& archive) { ancillary_.archive(archive); }

 private:
  // What one step's noise, `lag` steps earlier, does to the row; all are variances.
  struct Response {
    double planning, plant, estimate;
  };
  class Responses;

  int find_relative_degree(Responses& responses) const;

  const Problem* problem_;
  const PassiveDynamics* passive_;
  double margin_;
  AncillaryController ancillary_;
  Vector row_, next_row_, input_;
  std::vector<Response> responses_;
};

}  // namespace pathep
