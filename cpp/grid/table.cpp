#include "grid/table.hpp"

#include <algorithm>
#include <cmath>

namespace pathep::grid {

Axis Axis::over(Interval range, double spacing, int most) {
  const double wanted = std::ceil(range.width() / spacing) + 1;
  const int count = std::max(wanted < most ? static_cast<int>(wanted) : most, kStencil);
  return {range.lower, std::max(range.width() / (count - 1), 1e-300), count};
}

Axis Axis::padded() const { return {first - kPadding * spacing, spacing, count + 2 * kPadding}; }

double Stencil::tamed(const double* values, double smooth, double chord) const {
  const double* near = values + left_;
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
  const bool tame = wanted >= std::min(allowed, 0.0) - kSettings.grid.harmless_bulge &&
                    wanted <= std::max(allowed, 0.0) + kSettings.grid.harmless_bulge;
  return tame ? smooth : chord + allowed / 2;
}

double Table::log_at(const Eigen::Vector2d& point, double headroom) const {
  const Stencil down(axes[0], point[0]), across(axes[1], point[1]);
  double columns[Axis::kStencil];
  for (int k = 0; k < across.size(); ++k) {
    columns[k] = down.of_logs(&values(down.first(), across.first() + k), headroom);
  }
  return across.of_logs(columns, headroom);
}

void Table::deposit(const Eigen::Vector2d& point, double mass) {
  const Stencil down(axes[0], point[0]), across(axes[1], point[1]);
  for (int l = 0; l < across.size(); ++l) {
    for (int k = 0; k < down.size(); ++k) {
      values(down.first() + k, across.first() + l) += mass * down.weight(k) * across.weight(l);
    }
  }
}

}  // namespace pathep::grid
