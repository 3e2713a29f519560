#include "exact/stage.hpp"

#include <algorithm>
#include <cmath>

#include "math/threads.hpp"
#include "sampling/model_calls.hpp"

namespace pathep::exact {
namespace {

// No axis has more nodes than the setting, nor more than that many in this many deviations of one
// step's noise; with one state, and with two.
constexpr double kShortestSpan[] = {512, 32};
constexpr int kRoughRefinement[] = {32, 8};  // of a line that may cross a jump or a corner
constexpr double kRounding = 1e-12;
constexpr double kNarrowest = 1e-12;  // an equality counts as this wide, as it does in EP
// A row that the noise moves by less than these shares, of a cell and of what it does a step later,
// would be a jump in the table.
constexpr double kShareOfCell = 0.15, kShareOfLaterMove = 0.03;

constexpr double kCornerInset = 1e-5;
constexpr double kLeastMass = 1e-13;

Interval intersection(Interval a, Interval b) {
  return {std::max(a.lower, b.lower), std::min(a.upper, b.upper)};
}

// Where bounds.lower <= slope z + rest <= bounds.upper.
Interval solve(Interval bounds, double slope, double rest) {
  if (slope == 0 || bounds.width() < 0) {
    return bounds.excess(rest) <= 0 ? Interval{} : Interval{kInfinity, -kInfinity};
  }
  const auto [lower, upper] =
      std::minmax({(bounds.lower - rest) / slope, (bounds.upper - rest) / slope});
  if (!std::isfinite(lower)) return {lower, upper};
  return {lower, std::max(upper, lower + std::max(kNarrowest, 64 * kEpsilon * std::abs(lower)))};
}

// The interval that the cuts leave to ξ[axis], given the other entry of ξ and η[axis].
Interval allowed(const std::vector<Cut>& cuts, int axis, double other, double eta) {
  Interval interval;
  for (const Cut& cut : cuts) {
    const double rest = cut.on_xi[1 - axis] * other + cut.on_eta[axis] * eta;
    interval = intersection(interval, solve(cut.bounds, cut.on_xi[axis], rest));
  }
  return interval;
}

// The part of a convex polygon where normal·z <= level.
std::vector<Point> clipped(const std::vector<Point>& polygon, const Point& normal, double level) {
  if (level == kInfinity) return polygon;
  std::vector<Point> kept;
  for (std::size_t i = 0; i < polygon.size(); ++i) {
    const Point &from = polygon[i], &to = polygon[(i + 1) % polygon.size()];
    const double before = normal.dot(from) - level, after = normal.dot(to) - level;
    if (before <= 0) kept.push_back(from);
    if ((before <= 0) != (after <= 0))
      kept.emplace_back(from + (to - from) * (before / (before - after)));
  }
  return kept;
}

// rowᵀ matrix, with the entries that are only rounding set to 0.
Point cleanly(const Point& row, const Square& matrix) {
  const Point product = matrix.transpose() * row;
  const Point terms = matrix.cwiseAbs().transpose() * row.cwiseAbs();
  return (product.array().abs() > kRounding * terms.array()).select(product, 0);
}

}  // namespace

Stage::Stage(const Setting& setting, Step step, const Frame& frame,
             const std::vector<LimitRow>& rows, const Stage* next, bool is_first)
    : setting_(setting), step_(step), frame_(&frame), is_first_(is_first) {
  const Model& model = *setting.model;
  const bool rough = next == nullptr ? bool{model.end_function} : next->has_corner();
  profile_ = rough                                        ? Profile::kRough
             : model.end_function || model.state_function ? Profile::kSmooth
                                                          : Profile::kConcave;
  const auto [down, across] = frame.region;
  across_ = across;
  outline_ = {{down.lower, across.lower},
              {down.upper, across.lower},
              {down.upper, across.upper},
              {down.lower, across.upper}};
  for (const LimitRow& row : rows) {
    if (row.limit.is_open()) continue;
    const auto on_control = row.direction.segment(model.states, model.controls);
    Point on_noise = frame.to_control.transpose().lazyProduct(on_control);
    on_noise = (on_noise.array().abs() > kRounding * on_noise.norm()).select(on_noise, 0);
    const double constant = on_control.dot(frame.neutral);
    add_cut({cleanly(pad<Point>(row.direction.head(model.states)), frame.basis) + on_noise,
             -on_noise,
             row.contradictory ? Interval{kInfinity, -kInfinity}
                               : Interval{row.limit.lower - constant, row.limit.upper - constant}});
  }
  if (next != nullptr && next->frame_->rank == 1) {
    take_back(*next->frame_, Point::UnitY(), next->across_);
    for (const Cut& cut : next->deferred_cuts_) take_back(*next->frame_, cut.on_xi, cut.bounds);
  }
  Interval extent{kInfinity, -kInfinity};  // lines that miss the outline are handed back as well
  for (const Point& corner : outline_) {
    extent = {std::min(extent.lower, corner[1]), std::max(extent.upper, corner[1])};
  }
  // Its corners are cut off, as ψ is 0 there.
  const double inset = has_slanted_cuts() ? kCornerInset * std::max(extent.width(), 0.0) : 0;
  across_ = intersection(across_, {extent.lower + inset, extent.upper - inset});
}

// Adds a limit on the next step's η.
void Stage::take_back(const Frame& next, const Point& row, Interval bounds) {
  const double constant = row.dot(next.eta_offset);
  add_cut({cleanly(next.to_eta.transpose() * row, frame_->basis),
           Point::Zero(),
           {bounds.lower - constant, bounds.upper - constant}});
}

void Stage::add_cut(Cut cut) {
  if (!cut.on_eta.isZero(0)) {
    moving_cuts_[cut.on_eta[0] != 0 ? 0 : 1].push_back(cut);
    mixed_ |= cut.on_xi != -cut.on_eta;
    return;
  }
  const double cell = frame_->region[1].width() / setting_.nodes;
  const double step_later = std::abs(frame_->to_eta.row(1).dot(frame_->basis.col(0)));
  const double unresolved =
      std::abs(cut.on_xi[1]) * std::min(kShareOfCell * cell, kShareOfLaterMove * step_later);
  if (cut.on_xi[0] == 0) {
    across_ = intersection(across_, solve(cut.bounds, cut.on_xi[1], 0));
  } else if (frame_->rank == 1 && !is_first_ && std::abs(cut.on_xi[0]) < unresolved) {
    deferred_cuts_.push_back(cut);
    const double room = std::abs(cut.on_xi[0]) * frame_->region[0].width();
    cut.bounds = {cut.bounds.lower - room, cut.bounds.upper + room};  // for the outline
  } else {
    fixed_cuts_.push_back(cut);
  }
  const double slack = 1e-6 * cut.on_xi.norm();  // so that an equality leaves an outline
  outline_ = clipped(clipped(outline_, cut.on_xi, cut.bounds.upper + slack), -cut.on_xi,
                     slack - cut.bounds.lower);
}

std::array<Interval, 2> Stage::image(const Frame& next) const {
  std::array<Interval, 2> box;
  box.fill({kInfinity, -kInfinity});
  for (const Point& corner : outline_) {
    const Point eta = next.eta(frame_->basis * corner);
    for (int axis = 0; axis < 2; ++axis) {
      box[axis] = {std::min(box[axis].lower, eta[axis]), std::max(box[axis].upper, eta[axis])};
    }
  }
  return box;
}

void Stage::tabulate(const std::array<Interval, 2>& box, const Stage* next) {
  const int n = setting_.model->states;
  std::array<Axis, 2> axes;
  for (int axis = 0; axis < n; ++axis) {
    const bool noisy = axis < frame_->rank;

    Interval range = noisy ? box[axis] : intersection(box[axis], across_);
    if (!(range.width() >= 0)) range = {0, 0};  // nothing reaches this step, so nothing reads it
    axes[axis] =
        Axis::over(range, noisy ? kShortestSpan[n - 1] / setting_.nodes : 1e-300, setting_.nodes)
            .padded();
  }
  table_ = integrate(axes, next);
  for (int j = 0; j < axes[1].count; ++j) {
    const double narrowing = taper(axes[1][j]);
    if (narrowing > -kInfinity) table_.values.col(j).array() -= narrowing;
  }
}

// Towards a corner of the outline ψ vanishes with the line's length, which no polynomial in the log
// can follow. The table leaves that factor out.
double Stage::taper(double across) const {
  if (frame_->rank == 2 || !has_slanted_cuts()) return 0;
  const double length = allowed(fixed_cuts_, 0, across, 0).width();
  return length > 0 ? std::log(-std::expm1(-length)) : -kInfinity;
}

bool Stage::has_corner() const {
  return fixed_cuts_.size() > 1 && std::min(taper(across_.lower), taper(across_.upper)) < -2;
}

double Stage::log_evidence(const Point& state) const {
  const Point eta = frame_->eta(state);
  return table_.log_at(eta, headroom(profile_)) + taper(across_.clamp(eta[1]));
}

std::array<Axis, 2> Stage::axes_at(const Point& state) const {
  const Point eta = frame_->eta(state);
  return {Axis::at(eta[0]), Axis::at(eta[1])};
}

bool Stage::admits(const Point& state) const {
  const double across = frame_->eta(state)[1];
  return frame_->rank == 2 || across_.excess(across) <= 64 * kEpsilon * std::abs(across);
}

Axis Stage::line_axis(Interval range) const {
  const int n = setting_.model->states;
  const int refinement = profile_ == Profile::kRough ? kRoughRefinement[n - 1] : 1;
  const int nodes = setting_.nodes * refinement;
  return Axis::over(range, kShortestSpan[n - 1] / nodes, nodes);
}

// The values of ξ[1] at which lines are integrated.
Axis Stage::lines_for(const std::array<Axis, 2>& axes) const {
  if (frame_->rank == 1) return axes[1];
  const Interval extent = across_.width() > 0 ? across_ : Interval{0, 0};
  return across_profile() == profile_ ? line_axis(extent)
                                      : Axis::over(extent, 1e-300, 2 * setting_.nodes);
}

bool Stage::has_slanted_cuts() const {
  return std::any_of(fixed_cuts_.begin(), fixed_cuts_.end(),
                     [](const Cut& cut) { return cut.on_xi[1] != 0; });
}

// Fills the line with −cost/λ + log ψ_next. Returns false if the limits leave none of it.
bool Stage::load_line(double across, const Stage* next, Line& line, Axis& axis) const {
  const Model& model = *setting_.model;
  const Interval range = intersection(frame_->region[0], allowed(fixed_cuts_, 0, across, 0));
  if (!(range.width() > 0)) return false;
  axis = line_axis(range);
  Vector& values = line.reset(axis, profile_);
  Matrix states(axis.count, model.states);
  for (int k = 0; k < model.states; ++k) {
    const Point row = frame_->basis.row(k);
    states.col(k).setLinSpaced(row.dot(Point(range.lower, across)),
                               row.dot(Point(range.upper, across)));
  }
  values.setConstant(model.control_cost(step_, frame_->neutral));
  model.add_other_costs({{step_}, states, states.leftCols(0), states}, values);
  if (next == nullptr) sampling::add_end_function(model, states, values);
  for (int i = 0; i < axis.count; ++i) {
    const auto state = pad<Point>(states.row(i).transpose());
    values[i] += model.state_cost(step_, state.head(model.states));
    if (next == nullptr) values[i] += model.end_cost(0, state.head(model.states));
    values[i] /= -setting_.temperature;
    if (next != nullptr) values[i] += next->log_evidence(state);
  }
  return true;
}

// The integrals along the first axis, a column per line.
Table Stage::integrate_lines(const std::array<Axis, 2>& axes, const Stage* next) const {
  Table result({axes[0], lines_for(axes)});
  result.values.fill(-kInfinity);
  Line line;
  Axis axis;
  for (int j = 0; j < result.axes[1].count; ++j) {
    checkpoint();
    const double across = result.axes[1][j];
    if (!load_line(across, next, line, axis)) continue;
    for (int i = 0; i < axes[0].count; ++i) {
      if (mixed_) line.rewind();
      result.values(i, j) =
          line.integrate(axes[0][i], allowed(moving_cuts_[0], 0, across, axes[0][i]));
    }
  }
  return result;
}

Table Stage::integrate(const std::array<Axis, 2>& axes, const Stage* next) const {
  Table lines = integrate_lines(axes, next);
  if (frame_->rank == 1) return lines;
  Table result(axes);
  Line line;
  for (int i = 0; i < axes[0].count; ++i) {
    line.reset(lines.axes[1], across_profile()) = lines.values.row(i);
    for (int j = 0; j < axes[1].count; ++j) {
      result.values(i, j) = line.integrate(axes[1][j], allowed(moving_cuts_[1], 1, 0, axes[1][j]));
    }
  }
  return result;
}

// Passes each mass of a row or a column along the line; those that cannot survive are dropped.
double Stage::spread(int axis, double across, const Axis& etas, const VectorView& masses,
                     Line& line, Vector& node_masses) const {
  double noise = 0;
  for (int i = 0; i < etas.count; ++i) {
    if (std::abs(masses[i]) < kLeastMass) continue;
    if (mixed_) line.rewind();
    if (line.integrate(etas[i], allowed(moving_cuts_[axis], axis, across, etas[i])) > -kInfinity) {
      noise += line.spread(masses[i], node_masses.data());
    }
  }
  return noise;
}

Outlook Stage::propagate(const Table& masses, const Stage* next, Table* next_masses) const {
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
  return {frame_->neutral + frame_->to_control.lazyProduct(noise / total), pivot + first,
          covariance};
}

}  // namespace pathep::exact
