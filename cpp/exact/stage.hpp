// One step of the backward recursion, and of its adjoint that carries the posterior forward:
//
//   log ψ(η) = log ∫ N(w) [limits hold] exp(−cost/λ) ψ_next(η_next(ξ)) dw,   ξ = η + w.
//
// The integral runs along the first axis of the frame, and with two noises then along the second.
// Limits are the ends of those integrals, so the tables hold only smooth functions. A limit that
// this step's noise cannot move is handed back to the step before.
#pragma once

#include <vector>

#include "exact/line.hpp"
#include "exact/survey.hpp"
#include "sites/linear_limits.hpp"

namespace pathep::exact {

// bounds.lower <= on_xi·ξ + on_eta·η <= bounds.upper
struct Cut {
  Point on_xi, on_eta;
  Interval bounds;
};

// The posterior moments of one step.
struct Outlook {
  Vector control;
  Point mean;
  Square covariance;
};

class Stage {
 public:
  struct Setting {
    const Model* model;
    double temperature;
    int nodes;  // the most along an axis
  };

  // `next` is null at the last step, and must have been tabulated. The first stage has no table.
  Stage(const Setting& setting, Step step, const Frame& frame, const std::vector<LimitRow>& rows,
        const Stage* next, bool is_first);

  // The box of the next step's η that this stage's ξ can reach.
  std::array<Interval, 2> image(const Frame& next) const;
  void tabulate(const std::array<Interval, 2>& box, const Stage* next);
  const Table& table() const { return table_; }
  std::array<Axis, 2> axes_at(const Point& state) const;
  // Whether the state meets the limits that no control can help any more.
  bool admits(const Point& state) const;

  // log ψ on any axes.
  Table integrate(const std::array<Axis, 2>& axes, const Stage* next) const;
  // Takes masses on η one step on. `next_masses`, if not null, gets those on the next table.
  Outlook propagate(const Table& masses, const Stage* next, Table* next_masses) const;

 private:
  void take_back(const Frame& next, const Point& row, Interval bounds);
  void add_cut(Cut cut);

  bool has_slanted_cuts() const;
  // Where slanted cuts meet, the lines' integrals have kinks.
  Profile across_profile() const { return has_slanted_cuts() ? Profile::kRough : profile_; }
  double taper(double across) const;
  bool has_corner() const;
  double log_evidence(const Point& state) const;  // from the table
  Axis line_axis(Interval range) const;
  Axis lines_for(const std::array<Axis, 2>& axes) const;
  bool load_line(double across, const Stage* next, Line& line, Axis& axis) const;
  Table integrate_lines(const std::array<Axis, 2>& axes, const Stage* next) const;
  double spread(int axis, double across, const Axis& etas, const VectorView& masses, Line& line,
                Vector& node_masses) const;

  Setting setting_;
  Step step_;
  const Frame* frame_;
  bool is_first_;
  Profile profile_;
  std::vector<Cut> fixed_cuts_;     // on ξ alone
  std::vector<Cut> deferred_cuts_;  // that the noise barely moves: the step before puts them on η
  std::array<std::vector<Cut>, 2> moving_cuts_;  // on the noise of each axis
  bool mixed_ = false;                           // whether a moving cut may move down as η grows
  Interval across_;                              // the values of ξ[1] that the outline has
  std::vector<Point> outline_;                   // of the ξ that the region and fixed cuts leave
  Table table_;
};

}  // namespace pathep::exact
