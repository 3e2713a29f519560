#include "grid/line.hpp"

#include <algorithm>
#include <cmath>

#include "base/settings.hpp"
#include "grid/gauss_legendre.hpp"

namespace pathep::grid {
namespace {

constexpr int kPoints = GaussLegendre::kPoints;

}  // namespace

Vector& Line::reset(const Axis& axis, Profile profile) {
  axis_ = axis;
  profile_ = profile == Profile::kRough && axis.spacing > kSettings.grid.widest_cell
                 ? Profile::kSmooth
                 : profile;
  values_.resize(axis.count);
  const int room = std::max(axis.count, kSettings.grid.most_panels * kPoints);
  for (Eigen::ArrayXd* array : {&points_, &logs_, &weights_}) {
    if (array->size() < room) array->resize(room);
  }
  largest_ = std::nan("");
  rewind();
  return values_;
}

// The cells in which the integrand is not negligible. As η grows, nodes on the left lose against
// those on the right, whatever f is, so the search never has to look back.
Interval Line::find_window(Interval interval) {
  const auto node_of = [&](double position) {
    return std::clamp<double>((position - axis_.first) / axis_.spacing, 0, axis_.count - 1);
  };
  const auto log_at = [&](int node) { return values_[node] - 0.5 * square(axis_[node] - eta_); };
  const int last = static_cast<int>(node_of(interval.upper));
  int left = std::max(from_, static_cast<int>(std::ceil(node_of(interval.lower)))), right = left;
  double top = -kInfinity;
  for (int node = left; node <= last; ++node) {
    const double log = log_at(node), beyond = axis_[node] - eta_;
    top = std::max(top, log);
    if (log > top - kSettings.grid.negligible) {
      right = node;
    } else if (profile_ == Profile::kConcave ? top > -kInfinity
                                             : beyond > 0 && largest_ - 0.5 * square(beyond) <
                                                                 top - kSettings.grid.negligible) {
      break;
    }
  }
  if (top == -kInfinity) return interval;  // it may lie between two nodes
  while (log_at(left) <= top - kSettings.grid.negligible && left < right) ++left;
  from_ = left;
  return intersection({axis_[left - 1], axis_[right + 1]}, interval);
}

// Turns logs_ and the rule's weights_ into shares of the integral, and returns its log.
double Line::exponentiate() {
  auto weights = weights_.head(count_);
  const double top = logs_.head(count_).maxCoeff();
  if (!(top > -kInfinity)) return -kInfinity;
  weights *= (logs_.head(count_) - top).max(-100.0).exp();
  const double total = weights.sum();
  weights *= 1 / total;
  return total > 0 ? top + std::log(total) - kLogRootOfTwoPi : -kInfinity;
}

double Line::sum_cells(Interval window) {
  const auto cell_of = [&](double position) {
    return std::min<int>(std::lround((position - axis_.first) / axis_.spacing), axis_.count - 1);
  };
  const int first = cell_of(window.lower);
  count_ = cell_of(window.upper) - first + 1;
  for (int k = 0; k < count_; ++k) {
    const double lower = window.clamp(axis_[first + k] - axis_.spacing / 2);
    const double upper = window.clamp(axis_[first + k] + axis_.spacing / 2);
    points_[k] = (lower + upper) / 2;
    weights_[k] = upper - lower;
    logs_[k] = upper > lower ? values_[first + k] - 0.5 * square(points_[k] - eta_) : -kInfinity;
  }
  return exponentiate();
}

// Where the nodes are far apart against the noise, the rule narrows in on the integrand.
double Line::sum_gauss_points(Interval window) {
  const GaussLegendre& rule = GaussLegendre::rule();
  for (int zoom = 0; zoom < kSettings.grid.most_zooms; ++zoom) {
    const double wanted =
        profile_ == Profile::kConcave ? 1 : std::ceil(window.width() / kSettings.grid.panel);
    const int panels = static_cast<int>(std::clamp<double>(wanted, 1, kSettings.grid.most_panels));
    const double width = window.width() / panels;
    count_ = panels * kPoints;
    for (int panel = 0; panel < panels; ++panel) {
      points_.segment<kPoints>(panel * kPoints) = window.lower + width * (panel + rule.nodes);
      weights_.segment<kPoints>(panel * kPoints) = width * rule.weights;
    }
    for (int k = 0; k < count_; ++k) {
      const Stencil stencil(axis_, points_[k]);
      logs_[k] = stencil.of_logs(&values_[stencil.first()], headroom(profile_)) -
                 0.5 * square(points_[k] - eta_);
    }
    const double floor = logs_.head(count_).maxCoeff() - kSettings.grid.negligible;
    int left = 0, right = count_ - 1;
    while (left < right && logs_[left] < floor) ++left;
    while (right > left && logs_[right] < floor) --right;
    const Interval narrower{left > 0 ? points_[left - 1] : window.lower,
                            right + 1 < count_ ? points_[right + 1] : window.upper};
    if (!(narrower.width() < 0.7 * window.width())) break;
    window = narrower;
  }
  return exponentiate();
}

double Line::integrate(double eta, Interval interval) {
  interval = intersection(interval, {axis_[0], axis_[axis_.count - 1]});
  if (std::isnan(largest_)) largest_ = values_.maxCoeff();
  if (!(interval.width() > 0 && largest_ > -kInfinity)) return -kInfinity;
  eta_ = eta;
  const Interval window = find_window(interval);
  return profile_ == Profile::kRough ? sum_cells(window) : sum_gauss_points(window);
}

double Line::spread(double mass, double* node_masses) const {
  for (int k = 0; k < count_; ++k) {
    const Stencil stencil(axis_, points_[k]);
    for (int l = 0; l < stencil.size(); ++l) {
      node_masses[stencil.first() + l] += mass * weights_[k] * stencil.weight(l);
    }
  }
  return mass * (weights_.head(count_) * (points_.head(count_) - eta_)).sum();
}

}  // namespace pathep::grid
