#include "modes/terminal/basin.hpp"

#include <algorithm>
#include <cmath>
#include <utility>

#include "base/settings.hpp"
#include "math/linear_algebra.hpp"

namespace pathep {
namespace {

constexpr double kSharpest = 1e12;  // a site's precision over the cavity's

Matrix scaled_vectors(const Spectrum& parts, const Vector& scales) {
  return parts.vectors * scales.asDiagonal();
}

Matrix outer(const Matrix& root) { return root.lazyProduct(root.transpose()); }

// What a lattice shows of the basin that holds its centre, in the lattice's own coordinates.
class Sounding {
 public:
  Sounding(const Lattice& lattice, const Frame& frame, const Vector& costs)
      : lattice_(lattice), frame_(frame) {
    const auto finite =
        std::find_if(costs.begin(), costs.end(), [](double cost) { return cost < kInfinity; });
    if (finite == costs.end()) return;
    softening_ = TiltedDensity::softening(frame.centre, costs.minCoeff());
    energies_ =
        (0.5 * frame.place(lattice.nodes()).cwiseAbs2().rowwise().sum() + costs) / softening_;
    const std::vector<int> basins = lattice.basins(energies_, kSettings.end_cost.basin_depth);
    lowest_ = basins[finite - costs.begin()];
    if (lowest_ == Lattice::kNone) return;

    Vector weights = (energies_[lowest_] - energies_.array()).max(-100.0).exp();
    for (int node = 0; node < lattice.size(); ++node) {
      if (basins[node] != lowest_) weights[node] = 0;
    }
    total_ = weights.sum();
    weights /= total_;
    mean_ = lattice.nodes().transpose().lazyProduct(weights);
    const Matrix centred = lattice.nodes().rowwise() - mean_.transpose();
    const Matrix weighted = weights.asDiagonal() * centred;
    spread_ = spectrum(centred.transpose().lazyProduct(weighted));
  }

  bool is_empty() const { return lowest_ == Lattice::kNone; }
  double lowest_energy() const { return is_empty() ? kInfinity : softening_ * energies_[lowest_]; }
  double softening() const { return softening_; }
  bool is_collapsed() const { return spread_.values[0] < finest_variance(); }
  bool is_at_rim() const { return mean_.norm() > 0.6 * lattice_.radius(); }
  // `slack` is 1 or more.
  bool fits(double slack) const {
    return mean_.norm() < 0.7 * slack && spread_.values[0] > 0.45 / slack &&
           spread_.values.maxCoeff() < 1.5 * slack;
  }

  // Over ξ. It is no narrower than the lattice can tell.
  Frame moments() const { return frame_.place(Frame{mean_, root(finest_variance())}); }
  // The same, but drawn out along the way if the basin goes on past the rim.
  Frame next_frame() const {
    if (!is_at_rim()) return moments();
    return frame_.place(Frame{mean_, square_root(outer(root(0.7)) + 0.25 * outer(mean_))});
  }
  std::optional<Frame> newton_frame() const;
  Basin basin(const TiltedDensity& density, bool resolved) const;

 private:
  double finest_variance() const { return square(lattice_.spacing() / 3); }
  Matrix root(double least_variance) const {
    return scaled_vectors(spread_, spread_.values.cwiseMax(least_variance).cwiseSqrt())
        .lazyProduct(spread_.vectors.transpose());
  }

  const Lattice& lattice_;
  const Frame& frame_;
  double softening_ = 1, total_ = 0;
  int lowest_ = Lattice::kNone;
  Vector energies_, mean_;
  Spectrum spread_;
};

// Where differences on the lattice put the bottom of the basin. A quadratic is found in one step,
// however narrow it is.
std::optional<Frame> Sounding::newton_frame() const {
  const int rank = static_cast<int>(mean_.size());
  const int node = is_at_rim() ? 0 : lowest_;
  const auto at = [&](int other) {
    return other == Lattice::kNone ? kInfinity : energies_[other] - energies_[node];
  };
  Vector gradient(rank);
  Matrix hessian(rank, rank);
  for (int j = 0; j < rank; ++j) {
    const int up = lattice_.next(node, j, true), down = lattice_.next(node, j, false);
    gradient[j] = (at(up) - at(down)) / 2;
    hessian(j, j) = at(up) + at(down);
    for (int k = 0; k < j; ++k) {
      const double both = at(lattice_.next(up, k, true)) + at(lattice_.next(down, k, false));
      hessian(j, k) = hessian(k, j) = (both - hessian(j, j) - hessian(k, k)) / 2;
    }
  }
  if (!hessian.allFinite()) return {};
  const Matrix of_cavity =
      outer(frame_.root.lazyProduct(lattice_.steps()).transpose()) / softening_;
  const Spectrum of_cost = spectrum(hessian - of_cavity);
  const Matrix root = inverse_square_root(
      of_cavity + outer(scaled_vectors(of_cost, of_cost.values.cwiseAbs().cwiseSqrt())));
  const Vector step = -outer(root).lazyProduct(gradient);
  if (!(step.norm() * lattice_.spacing() < kSettings.end_cost.longest_jump * lattice_.radius()))
    return {};
  return frame_.place(
      Frame{lattice_.nodes().row(node).transpose(), lattice_.steps()}.place(Frame{step, root}));
}

Basin Sounding::basin(const TiltedDensity& density, bool resolved) const {
  const Frame tilted = moments();
  const Spectrum spread = spectrum(outer(tilted.root));
  const Vector variances = spread.values.cwiseMax(softening_ / kSharpest);
  const Vector precisions = (softening_ / variances.array() - 1).max(0.0);
  const Matrix back = density.whitening().transpose();

  Basin basin;
  basin.moments = density.cavity().place(tilted);
  basin.site = {basin.moments.centre, -back.lazyProduct(tilted.centre),
                outer(back.lazyProduct(scaled_vectors(spread, precisions.cwiseSqrt())))};
  // The mass is a height times a width, and the softening is undone on each as for a Gaussian.
  const auto cells =
      spread_.values.array().max(finest_variance()) * (2 * M_PI / square(lattice_.spacing()));
  const double log_height = std::log(total_) - energies_[lowest_] - 0.5 * cells.log().sum();
  basin.log_mass = softening_ * log_height + 0.5 * (variances.array() / softening_).log().sum();
  basin.log_site_mass = -0.5 * (tilted.centre.squaredNorm() + (1 + precisions.array()).log().sum());
  basin.resolved = resolved;
  return basin;
}

std::optional<Basin> immovable_basin(const TiltedDensity& density) {
  const Frame& cavity = density.cavity();
  const double cost = density.costs(cavity.centre.transpose())[0];
  if (cost == kInfinity) return {};
  const Eigen::Index size = cavity.centre.size();
  return Basin{
      {cavity.centre, Vector::Zero(size), Matrix::Zero(size, size)}, cavity, -cost, 0, true};
}

}  // namespace

double EndSite::energy(const Vector& states) const {
  const Vector offset = states - anchor;
  return offset.dot(slope + 0.5 * precision.lazyProduct(offset));
}

Frame EndSite::marginal(const TiltedDensity& density) const {
  const Frame& cavity = density.cavity();
  const int rank = density.rank();
  if (empty() || rank == 0) return {Vector::Zero(rank), Matrix::Identity(rank, rank)};
  const Matrix half = precision.lazyProduct(cavity.root);
  const Spectrum parts = spectrum(cavity.root.transpose().lazyProduct(half));
  const Matrix root = scaled_vectors(parts, (parts.values.array().max(0.0) + 1).rsqrt());
  const Vector pull = half.transpose().lazyProduct(anchor - cavity.centre) -
                      cavity.root.transpose().lazyProduct(slope);
  const Vector centre = root.lazyProduct(root.transpose().lazyProduct(pull).eval());
  return {centre, std::sqrt(TiltedDensity::softening(centre, 0)) * root};
}

void EndSite::damp(const EndSite& old, double share) {
  slope += (1 - share) * (old.slope + old.precision.lazyProduct(anchor - old.anchor) - slope);
  precision += (1 - share) * (old.precision - precision);
}

bool Basin::overlaps(const Basin& other) const {
  const Matrix whitening = inverse_square_root(outer(moments.root) + outer(other.moments.root));
  return whitening.transpose().lazyProduct(moments.centre - other.moments.centre).norm() <
         kSettings.end_cost.same_basin;
}

std::optional<Basin> BasinFitter::fit_on_last_nodes(const TiltedDensity& density) const {
  const Frame frame = density.whiten(placed_), again = density.cavity().place(frame);
  const Vector out_of_reach = (again.centre - placed_.centre).cwiseAbs() +
                              (again.root - placed_.root).cwiseAbs().rowwise().sum();
  if ((out_of_reach.array() > 1e-4 * placed_.root.rowwise().norm().array()).any()) return {};
  const Sounding sounding(*lattice_, frame, costs_);
  if (sounding.is_empty() || !sounding.fits(1.5)) return {};
  return sounding.basin(density, true);
}

std::optional<Basin> BasinFitter::fit(const TiltedDensity& density, Frame frame,
                                      Resolution resolution) {
  if (density.rank() == 0) return immovable_basin(density);
  const Lattice& lattice = lattice_for(resolution, density.rank());
  if (lattice_ == &lattice) {
    if (auto basin = fit_on_last_nodes(density)) return basin;
  }
  lattice_ = nullptr;

  std::optional<Frame> retreat;  // where to go if a jump of Newton's proves a bad one
  double to_beat = kInfinity;
  int widenings = 0, next_jump = 0;
  for (int placement = 0;; ++placement) {
    placed_ = density.cavity().place(frame);
    costs_ = density.costs(placed_.place(lattice.nodes()));
    const Sounding sounding(lattice, frame, costs_);
    if (const auto back = std::exchange(retreat, {});
        back && !(sounding.lowest_energy() < to_beat)) {
      frame = *back;
      next_jump = placement + 3;
      continue;
    }
    if (sounding.is_empty()) {
      if (++widenings > kSettings.end_cost.most_widenings) return {};
      frame.root *= 4;
      continue;
    }
    // The edge of a basin moves a little with the lattice, so that a close fit may never come.
    const bool fits = sounding.fits(std::clamp(0.15 * placement, 1.0, 2.0));
    if (fits || placement >= kSettings.end_cost.most_placements) {
      if (fits) lattice_ = &lattice;
      return sounding.basin(density, fits);
    }
    Frame next = sounding.next_frame();
    if (placement >= next_jump && (sounding.is_collapsed() || sounding.is_at_rim())) {
      if (auto jump = sounding.newton_frame()) {
        retreat = std::exchange(next, *jump);
        to_beat = sounding.lowest_energy() + sounding.softening();
      }
    }
    frame = next;
  }
}

}  // namespace pathep
