#include "grid/grid_stage.hpp"

#include <algorithm>
#include <cmath>

#include "base/threads.hpp"

namespace pathep::grid {
namespace {

// No axis has more nodes than the setting, nor more than that many in this many deviations of one
// step's noise; with one state, and with two.
constexpr double kShortestSpan[] = {512, 32};
constexpr int kRoughRefinement[] = {32, 8};  // of a line that may cross a jump or a corner
constexpr double kLeastMass = 1e-13;

}  // namespace

GridStage::GridStage(const Setting& setting, Step step, const GridFrame& frame,
                     const std::vector<LimitRow>& rows, const GridStage* next, bool is_first)
    : setting_(setting),
      step_(step),
      frame_(&frame),
      domain_(*setting.problem, frame, rows, next != nullptr ? &next->domain_ : nullptr,
              setting.nodes, is_first) {
  const Problem& problem = *setting.problem;
  const bool rough = problem.has_soft_bounds() ||
                     (next == nullptr ? bool{problem.end_function} : next->domain_.has_corner());
  profile_ = rough                                            ? Profile::kRough
             : problem.end_function || problem.state_function ? Profile::kSmooth
                                                              : Profile::kConcave;
}

void GridStage::tabulate(const std::array<Interval, 2>& box, const GridStage* next) {
  const int n = setting_.problem->states;
  std::array<Axis, 2> axes;
  for (int axis = 0; axis < n; ++axis) {
    const bool noisy = axis < frame_->rank;
    Interval range = noisy ? box[axis] : intersection(box[axis], domain_.across());
    if (!(range.width() >= 0)) range = {0, 0};  // nothing reaches this step, so nothing reads it
    axes[axis] =
        Axis::over(range, noisy ? kShortestSpan[n - 1] / setting_.nodes : 1e-300, setting_.nodes)
            .padded();
  }
  table_ = integrate(axes, next);
  for (int j = 0; j < axes[1].count; ++j) {
    const double narrowing = domain_.taper(axes[1][j]);
    if (narrowing > -kInfinity) table_.values.col(j).array() -= narrowing;
  }
}

double GridStage::log_evidence(const Point& state) const {
  const Point eta = frame_->eta(state);
  return table_.log_at(eta, headroom(profile_)) + domain_.taper(domain_.across().clamp(eta[1]));
}

std::array<Axis, 2> GridStage::axes_at(const Point& state) const {
  const Point eta = frame_->eta(state);
  return {Axis::at(eta[0]), Axis::at(eta[1])};
}

Axis GridStage::line_axis(Interval range) const {
  const int n = setting_.problem->states;
  const int refinement = profile_ == Profile::kRough ? kRoughRefinement[n - 1] : 1;
  const int nodes = setting_.nodes * refinement;
  return Axis::over(range, kShortestSpan[n - 1] / nodes, nodes);
}

// The values of ξ[1] at which lines are integrated.
Axis GridStage::lines_for(const std::array<Axis, 2>& axes) const {
  if (frame_->rank == 1) return axes[1];
  const Interval extent = domain_.across().width() > 0 ? domain_.across() : Interval{0, 0};
  return across_profile() == profile_ ? line_axis(extent)
                                      : Axis::over(extent, 1e-300, 2 * setting_.nodes);
}

// Fills the line with −cost/λ + log ψ_next. Returns false if the limits leave none of it.
bool GridStage::load_line(double across, const GridStage* next, Line& line, Axis& axis) const {
  const Problem& problem = *setting_.problem;
  const Interval range = domain_.line(across);
  if (!(range.width() > 0)) return false;
  axis = line_axis(range);
  Vector& values = line.reset(axis, profile_);
  Matrix states(axis.count, problem.states);
  for (int k = 0; k < problem.states; ++k) {
    const Point row = frame_->basis.row(k);
    states.col(k).setLinSpaced(row.dot(Point(range.lower, across)),
                               row.dot(Point(range.upper, across)));
  }
  values.setConstant(problem.control_cost(step_, frame_->cheapest));
  problem.add_other_costs({{step_}, states, states.leftCols(0), states}, values);
  if (next == nullptr) problem.add_end_function(states, values);
  for (int i = 0; i < axis.count; ++i) {
    const auto state = pad<Point>(states.row(i).transpose());
    values[i] += problem.state_cost(step_, state.head(problem.states));
    if (next == nullptr) values[i] += problem.end_cost(0, state.head(problem.states));
    values[i] /= -setting_.temperature;
    if (next != nullptr) values[i] += next->log_evidence(state);
  }
  return true;
}

// The integrals along the first axis, a column per line.
Table GridStage::integrate_lines(const std::array<Axis, 2>& axes, const GridStage* next) const {
  Table result({axes[0], lines_for(axes)});
  result.values.fill(-kInfinity);
  Line line;
  Axis axis;
  for (int j = 0; j < result.axes[1].count; ++j) {
    checkpoint();
    const double across = result.axes[1][j];
    if (!load_line(across, next, line, axis)) continue;
    for (int i = 0; i < axes[0].count; ++i) {
      if (i % 4096 == 4095) checkpoint();
      if (domain_.may_move_down()) line.rewind();
      result.values(i, j) = line.integrate(axes[0][i], domain_.reachable(0, across, axes[0][i]));
    }
  }
  return result;
}

Table GridStage::integrate(const std::array<Axis, 2>& axes, const GridStage* next) const {
  Table lines = integrate_lines(axes, next);
  if (frame_->rank == 1) return lines;
  Table result(axes);
  Line line;
  for (int i = 0; i < axes[0].count; ++i) {
    checkpoint();
    line.reset(lines.axes[1], across_profile()) = lines.values.row(i);
    for (int j = 0; j < axes[1].count; ++j) {
      result.values(i, j) = line.integrate(axes[1][j], domain_.reachable(1, 0, axes[1][j]));
    }
  }
  return result;
}

// Passes each mass of a row or a column along the line; those that cannot survive are dropped.
double GridStage::spread(int axis, double across, const Axis& etas, const VectorView& masses,
                         Line& line, Vector& node_masses) const {
  double noise = 0;
  for (int i = 0; i < etas.count; ++i) {
    if (std::abs(masses[i]) < kLeastMass) continue;
    if (domain_.may_move_down()) line.rewind();
    if (line.integrate(etas[i], domain_.reachable(axis, across, etas[i])) > -kInfinity) {
      noise += line.spread(masses[i], node_masses.data());
    }
  }
  return noise;
}

StepMoments GridStage::propagate(const Table& masses, const GridStage* next,
                                 Table* next_masses) const {
  Table on_lines = masses;
  Line line;
  Vector node_masses;
  Point noise = Point::Zero();
  if (frame_->rank == 2) {
    const Table lines = integrate_lines(masses.axes, next);
    on_lines = Table(lines.axes);
    for (int i = 0; i < masses.axes[0].count; ++i) {
      line.reset(lines.axes[1], across_profile()) = lines.values.row(i);
      node_masses.setZero(lines.axes[1].count);
      noise[1] += spread(1, 0, masses.axes[1], masses.values.row(i).transpose(), line, node_masses);
      on_lines.values.row(i) = node_masses;
    }
  }
  double total = 0;
  Point pivot = Point::Zero(), first = Point::Zero();
  Square second = Square::Zero();
  Axis axis;
  for (int j = 0; j < on_lines.axes[1].count; ++j) {
    const double across = on_lines.axes[1][j];
    if (on_lines.values.col(j).cwiseAbs().maxCoeff() < kLeastMass) continue;
    if (!load_line(across, next, line, axis)) continue;
    node_masses.setZero(axis.count);
    noise[0] += spread(0, across, on_lines.axes[0], on_lines.values.col(j), line, node_masses);
    for (int i = 0; i < axis.count; ++i) {
      const double mass = node_masses[i];
      if (mass == 0) continue;
      const Point state = frame_->basis * Point(axis[i], across);
      if (total == 0) pivot = state;
      total += mass;
      first += mass * (state - pivot);
      second += mass * (state - pivot) * (state - pivot).transpose();
      if (next_masses != nullptr) next_masses->deposit(next->frame_->eta(state), mass);
    }
  }
  if (next_masses != nullptr) next_masses->values /= total;
  first /= total;
  Square covariance = second / total - first * first.transpose();
  covariance.diagonal() = covariance.diagonal().cwiseMax(0);
  return {frame_->cheapest + frame_->to_control.lazyProduct(noise / total), pivot + first,
          covariance};
}

}  // namespace pathep::grid
