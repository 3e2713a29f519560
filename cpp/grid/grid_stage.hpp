// One step of the backward recursion, and of its adjoint that carries the posterior forward:
//
//   log ψ(η) = log ∫ N(w) [limits hold] exp(−cost/λ) ψ_next(η_next(ξ)) dw,   ξ = η + w.
//
// The integral runs along the first axis of the frame, and with two noises then along the second.
// Limits are the ends of those integrals, so the tables hold only smooth functions.
#pragma once

#include <vector>

#include "grid/domain.hpp"
#include "grid/line.hpp"

namespace pathep::grid {

// The posterior moments of one step.
struct StepMoments {
  Vector control;
  Point mean;
  Square covariance;
};

class GridStage {
 public:
  struct Setting {
    const Problem* problem;
    double temperature;
    int nodes;  // the most along an axis
  };

  // `next` is null at the last step, and must have been tabulated. The first stage has no table.
  GridStage(const Setting& setting, Step step, const GridFrame& frame,
            const std::vector<LimitRow>& rows, const GridStage* next, bool is_first);

  const Domain& domain() const { return domain_; }
  // The table leaves out the domain's taper.
  void tabulate(const std::array<Interval, 2>& box, const GridStage* next);
  const Table& table() const { return table_; }
  std::array<Axis, 2> axes_at(const Point& state) const;

  // log ψ on any axes.
  Table integrate(const std::array<Axis, 2>& axes, const GridStage* next) const;
  // Takes masses on η one step on. `next_masses`, if not null, gets those on the next table.
  StepMoments propagate(const Table& masses, const GridStage* next, Table* next_masses) const;

 private:
  // Where slanted cuts meet, the lines' integrals have kinks.
  Profile across_profile() const { return domain_.has_slanted_cuts() ? Profile::kRough : profile_; }
  double log_evidence(const Point& state) const;  // from the table
  Axis line_axis(Interval range) const;
  Axis lines_for(const std::array<Axis, 2>& axes) const;
  bool load_line(double across, const GridStage* next, Line& line, Axis& axis) const;
  Table integrate_lines(const std::array<Axis, 2>& axes, const GridStage* next) const;
  double spread(int axis, double across, const Axis& etas, const VectorView& masses, Line& line,
                Vector& node_masses) const;

  Setting setting_;
  Step step_;
  const GridFrame* frame_;
  Domain domain_;
  Profile profile_;
  Table table_;
};

}  // namespace pathep::grid
