#include "exact/table.hpp"

#include <algorithm>
#include <cmath>

namespace pathep::exact {
namespace {

constexpr int kPadding = Axis::kStencil / 2 - 1;
constexpr double kHarmlessBulge = 0.02;  // in the log

}  // namespace

Axis Axis::over(Interval range, double spacing, int most) {
  const double wanted = std::ceil(range.width() / spacing) + 1;
  const int count = std::max(wanted < most ? static_cast<int>(wanted) : most, kStencil);
  return {range.lower, std::max(range.width() / (count - 1), 1e-300), count};
}

Axis Axis::padded() const { return {first - kPadding * spacing, spacing, count + 2 * kPadding}; }

Stencil::Stencil(const Axis& axis, double position) {
  if (axis.count == 1) return;
  const double given = (position - axis.first) / axis.spacing;
  const double node = given > 0 ? std::min<double>(given, axis.count - 1) : 0;
  const int left = std::min(static_cast<int>(node), axis.count - 2);
  size_ = Axis::kStencil;
  first_ = std::clamp(left - kPadding, 0, axis.count - size_);
  left_ = left - first_;
  fraction_ = node - left;
  const double a = node - first_, b = a - 1, c = a - 2, d = a - 3, e = a - 4, f = a - 5;
  const double ab = a * b, cd = c * d, ef = e * f;
  weights_ = {b * cd * ef * (-1.0 / 120), a * cd * ef * (1.0 / 24),  ab * d * ef * (-1.0 / 12),
              ab * c * ef * (1.0 / 12),   ab * cd * f * (-1.0 / 24), ab * cd * e * (1.0 / 120)};
}

double Stencil::of_logs(const double* values) const {
  if (size_ == 1) return values[0];
  const double* near = values + left_;
  const double chord = near[0] + fraction_ * (near[1] - near[0]);
  double smooth = 0;
  for (int k = 0; k < Axis::kStencil; ++k) smooth += weights_[k] * values[k];
  if (std::abs(smooth - chord) < kHarmlessBulge) return smooth;
  if (!std::isfinite(chord)) return near[fraction_ < 0.5 ? 0 : 1];

  // The bulge may be up to twice that of the flatter of the two parabolas through the near nodes.
  const auto bulge = [&](int centre) {
    const double* at = values + std::clamp(centre, 1, Axis::kStencil - 2);
    return fraction_ * (1 - fraction_) * (2 * at[0] - at[-1] - at[1]);
  };
  const double left = bulge(left_), right = bulge(left_ + 1);
  double allowed = left * right > 0 ? (std::abs(left) < std::abs(right) ? left : right) : 0;
  if (!std::isfinite(allowed)) allowed = 0;
  const double wanted = smooth - chord;
  const bool tame = wanted >= std::min(allowed, 0.0) - kHarmlessBulge &&
                    wanted <= std::max(allowed, 0.0) + kHarmlessBulge;
  return tame ? smooth : chord + allowed / 2;
}

double Table::log_at(const Eigen::Vector2d& point) const {
  const Stencil down(axes[0], point[0]), across(axes[1], point[1]);
  double columns[Axis::kStencil];
  for (int k = 0; k < across.size(); ++k) {
    columns[k] = down.of_logs(&values(down.first(), across.first() + k));
  }
  return across.of_logs(columns);
}

void Table::deposit(const Eigen::Vector2d& point, double mass) {
  const Stencil down(axes[0], point[0]), across(axes[1], point[1]);
  for (int l = 0; l < across.size(); ++l) {
    for (int k = 0; k < down.size(); ++k) {
      values(down.first() + k, across.first() + l) += mass * down.weight(k) * across.weight(l);
    }
  }
}

}  // namespace pathep::exact
