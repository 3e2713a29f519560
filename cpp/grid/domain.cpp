#include "grid/domain.hpp"

#include <algorithm>
#include <cmath>

#include "base/settings.hpp"

namespace pathep::grid {
namespace {

constexpr double kRounding = 1e-12;
constexpr double kCornerInset = 1e-5;  // of the outline's extent

// Where bounds.lower <= slope z + rest <= bounds.upper.
Interval solve(Interval bounds, double slope, double rest) {
  if (slope == 0 || bounds.width() < 0) {
    return bounds.excess(rest) <= 0 ? Interval{} : kEmptyInterval;
  }
  const auto [lower, upper] =
      std::minmax({(bounds.lower - rest) / slope, (bounds.upper - rest) / slope});
  if (!std::isfinite(lower)) return {lower, upper};
  return {lower,
          std::max(upper, lower + std::max(kEqualityWidth, 64 * kEpsilon * std::abs(lower)))};
}

// The interval that the cuts leave to ξ[axis], given the other entry of ξ and η[axis].
Interval allowed(const std::vector<HalfPlane>& cuts, int axis, double other, double eta) {
  Interval interval;
  for (const HalfPlane& cut : cuts) {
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
Point without_rounding(const Point& row, const Square& matrix) {
  const Point product = matrix.transpose() * row;
  const Point terms = matrix.cwiseAbs().transpose() * row.cwiseAbs();
  return (product.array().abs() > kRounding * terms.array()).select(product, 0);
}

}  // namespace

Domain::Domain(const Problem& problem, const GridFrame& frame, const std::vector<LimitRow>& rows,
               const Domain* next, int nodes, bool is_first)
    : frame_(&frame), nodes_(nodes), is_first_(is_first) {
  const auto [down, across] = frame.region;
  across_ = across;
  outline_ = {{down.lower, across.lower},
              {down.upper, across.lower},
              {down.upper, across.upper},
              {down.lower, across.upper}};
  for (const LimitRow& row : rows) {
    if (row.limit.is_open()) continue;
    const auto on_control = row.direction.segment(problem.states, problem.controls);
    Point on_noise = frame.to_control.transpose().lazyProduct(on_control);
    on_noise = (on_noise.array().abs() > kRounding * on_noise.norm()).select(on_noise, 0);
    const double constant = on_control.dot(frame.cheapest);
    add_cut(
        {without_rounding(pad<Point>(row.direction.head(problem.states)), frame.basis) + on_noise,
         -on_noise,
         row.contradictory ? kEmptyInterval
                           : Interval{row.limit.lower - constant, row.limit.upper - constant}});
  }
  if (next != nullptr && next->frame_->rank == 1) {
    take_back(*next->frame_, Point::UnitY(), next->across_);
    for (const HalfPlane& cut : next->deferred_cuts_)
      take_back(*next->frame_, cut.on_xi, cut.bounds);
  }
  Interval extent = kEmptyInterval;  // lines that miss the outline are handed back as well
  for (const Point& corner : outline_) extent = hull(extent, {corner[1], corner[1]});
  // Its corners are cut off, as ψ is 0 there.
  const double inset = has_slanted_cuts() ? kCornerInset * std::max(extent.width(), 0.0) : 0;
  across_ = intersection(across_, {extent.lower + inset, extent.upper - inset});
}

// Adds a limit on the next step's η.
void Domain::take_back(const GridFrame& next, const Point& row, Interval bounds) {
  const double constant = row.dot(next.eta_offset);
  add_cut({without_rounding(next.to_eta.transpose() * row, frame_->basis),
           Point::Zero(),
           {bounds.lower - constant, bounds.upper - constant}});
}

void Domain::add_cut(HalfPlane cut) {
  if (!cut.on_eta.isZero(0)) {
    moving_cuts_[cut.on_eta[0] != 0 ? 0 : 1].push_back(cut);
    may_move_down_ |= cut.on_xi != -cut.on_eta;
    return;
  }
  const double cell = frame_->region[1].width() / nodes_;
  const double step_later = std::abs(frame_->to_eta.row(1).dot(frame_->basis.col(0)));
  const double unresolved =
      std::abs(cut.on_xi[1]) * std::min(kSettings.grid.share_of_cell * cell,
                                        kSettings.grid.share_of_later_move * step_later);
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

std::array<Interval, 2> Domain::image(const GridFrame& next) const {
  std::array<Interval, 2> box;
  box.fill(kEmptyInterval);
  for (const Point& corner : outline_) {
    const Point eta = next.eta(frame_->basis * corner);
    for (int axis = 0; axis < 2; ++axis) box[axis] = hull(box[axis], {eta[axis], eta[axis]});
  }
  return box;
}

Interval Domain::line(double across) const {
  return intersection(frame_->region[0], allowed(fixed_cuts_, 0, across, 0));
}

Interval Domain::reachable(int axis, double other, double eta) const {
  return allowed(moving_cuts_[axis], axis, other, eta);
}

bool Domain::admits(const Point& state) const {
  const double across = frame_->eta(state)[1];
  return frame_->rank == 2 || across_.excess(across) <= 64 * kEpsilon * std::abs(across);
}

bool Domain::has_slanted_cuts() const {
  return std::any_of(fixed_cuts_.begin(), fixed_cuts_.end(),
                     [](const HalfPlane& cut) { return cut.on_xi[1] != 0; });
}

double Domain::taper(double across) const {
  if (frame_->rank == 2 || !has_slanted_cuts()) return 0;
  const double length = allowed(fixed_cuts_, 0, across, 0).width();
  return length > 0 ? std::log(-std::expm1(-length)) : -kInfinity;
}

bool Domain::has_corner() const {
  return fixed_cuts_.size() > 1 && std::min(taper(across_.lower), taper(across_.upper)) < -2;
}

}  // namespace pathep::grid
