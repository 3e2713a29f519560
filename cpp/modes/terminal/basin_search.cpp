#include "modes/terminal/basin_search.hpp"

#include <algorithm>
#include <cmath>

#include "base/settings.hpp"
#include "math/random.hpp"

namespace pathep {
namespace {

using Allowed = std::function<bool(const Matrix&, int)>;

struct Seed {
  Frame frame;
  double energy;
  double cell, rise;  // the distance to the next nodes, and the most that the energy gains over it
};

bool is_lower(const Seed& a, const Seed& b) { return a.energy < b.energy; }

class Scan {
 public:
  Scan(const TiltedDensity& density, const Allowed& allowed)
      : density_(density),
        allowed_(allowed),
        lattice_(lattice_for(Resolution::kSearch, density.rank())) {}

  std::vector<Seed> seeds() {
    look_outward();
    look_between();
    look_closer();
    std::stable_sort(seeds_.begin(), seeds_.end(), is_lower);
    return seeds_;
  }

 private:
  void look_outward() {
    for (int ring = 0;
         std::ldexp(kSettings.end_cost.first_radius, ring) < kSettings.end_cost.largest_radius;
         ++ring) {
      const double radius = std::ldexp(kSettings.end_cost.first_radius, ring);
      look(Vector::Zero(density_.rank()), radius,
           radius > kSettings.end_cost.first_radius ? 0.4 * radius : 0);
      const double farther = 0.5 * square(0.8 * radius) + least_cost_;
      if (radius >= kSettings.end_cost.least_radius &&
          farther > least_energy_ + kSettings.end_cost.out_of_contention)
        break;
    }
  }

  // While no cost has been finite, with lattices that are shifted at random.
  void look_between() {
    const Stream stream(0, Purpose::kSearch);
    Vector shift(density_.rank());
    const std::uint32_t tries = kSettings.end_cost.points_of_last_resort / lattice_.size();
    for (std::uint32_t i = 0; i < tries && seeds_.empty(); ++i) {
      stream.normals({i, 0, 0, 0}, shift);
      const double radius = std::exp2(1 + kSettings.end_cost.octaves_of_last_resort *
                                              square(stream.uniforms({i, 1, 0, 0})[0]));
      look(radius * lattice_.spacing() * shift, radius, 0);
    }
  }

  // Where the cavity is far wider than the basins, one cell may hold several.
  void look_closer() {
    for (int zoom = 0; zoom < kSettings.end_cost.most_zooms && !seeds_.empty(); ++zoom) {
      const Seed best = *std::min_element(seeds_.rbegin(), seeds_.rend(), is_lower);
      if (best.rise <
          kSettings.end_cost.steep_rise * TiltedDensity::softening(best.frame.centre, 0))
        break;
      const std::size_t known = seeds_.size();
      look(best.frame.centre, std::max(3.5, 0.15 / lattice_.spacing()) * best.cell, 0);
      if (seeds_.size() == known) break;
    }
  }

  // Hollows within `inner` of the centre are left to a finer lattice, and those on the rim to a
  // wider one.
  void look(const Vector& centre, double radius, double inner) {
    const Matrix identity = Matrix::Identity(centre.size(), centre.size());
    const Matrix points = Frame{centre, radius * identity}.place(lattice_.nodes());
    const Matrix states = density_.cavity().place(points);
    std::vector<int> kept;
    for (int node = 0; node < lattice_.size(); ++node) {
      if (allowed_(states, node)) kept.push_back(node);
    }
    if (kept.empty()) return;
    Vector energies = Vector::Constant(lattice_.size(), kInfinity);
    energies(kept) = density_.costs(states(kept, Eigen::all));
    least_cost_ = std::min(least_cost_, energies.minCoeff());
    energies += 0.5 * points.cwiseAbs2().rowwise().sum();

    const std::vector<int> basins = lattice_.basins(energies, kSettings.end_cost.basin_depth);
    for (const int node : kept) {
      if (basins[node] != node || lattice_.is_on_rim(node)) continue;
      if (points.row(node).norm() < inner &&
          energies[node] >= least_energy_ - kSettings.end_cost.basin_depth)
        continue;
      least_energy_ = std::min(least_energy_, energies[node]);
      double rise = 0;
      for (int side = 0; side < 2 * density_.rank(); ++side) {
        const double beside = energies[lattice_.next(node, side / 2, side % 2 == 0)];
        if (beside < kInfinity) rise = std::max(rise, beside - energies[node]);
      }
      const double cell = radius * lattice_.spacing();
      seeds_.push_back({{points.row(node), cell / 3 * identity}, energies[node], cell, rise});
    }
  }

  const TiltedDensity& density_;
  const Allowed& allowed_;
  const Lattice& lattice_;
  std::vector<Seed> seeds_;
  double least_energy_ = kInfinity;
  double least_cost_ = 0;  // a cost that is high all around may fall to 0 farther out
};

// Drops the seeds from which the straight way to `bottom` climbs nowhere.
void drop_seeds_of(const Vector& bottom, const TiltedDensity& density, std::vector<Seed>& seeds) {
  if (seeds.empty()) return;
  Matrix points(seeds.size() * kSettings.end_cost.points_on_the_way, bottom.size());
  for (Eigen::Index i = 0; i < points.rows(); ++i) {
    const Vector& from = seeds[i / kSettings.end_cost.points_on_the_way].frame.centre;
    points.row(i) = from + (i % kSettings.end_cost.points_on_the_way + 1.0) /
                               kSettings.end_cost.points_on_the_way * (bottom - from);
  }
  const Vector energies =
      density.costs(density.cavity().place(points)) + 0.5 * points.cwiseAbs2().rowwise().sum();
  const double depth = kSettings.end_cost.basin_depth * TiltedDensity::softening(bottom, 0);
  std::vector<Seed> left;
  for (std::size_t i = 0; i < seeds.size(); ++i) {
    double lowest = seeds[i].energy, climb = 0;
    for (const double energy : energies.segment(i * kSettings.end_cost.points_on_the_way,
                                                kSettings.end_cost.points_on_the_way)) {
      lowest = std::min(lowest, energy);
      climb = std::max(climb, energy - lowest);
    }
    if (climb >= depth) left.push_back(seeds[i]);
  }
  seeds.swap(left);
}

}  // namespace

std::vector<Basin> find_basins(const TiltedDensity& density, const Allowed& allowed) {
  std::vector<Basin> basins;
  if (density.rank() == 0) return basins;
  std::vector<Seed> seeds = Scan(density, allowed).seeds();
  seeds.resize(std::min<std::size_t>(seeds.size(), 8 * kSettings.end_cost.most_fits));
  for (int fits = 0; fits < kSettings.end_cost.most_fits &&
                     basins.size() < kSettings.end_cost.most_basins && !seeds.empty();
       ++fits) {
    const std::optional<Basin> found =
        BasinFitter().fit(density, seeds.front().frame, Resolution::kRealTime);
    seeds.erase(seeds.begin());
    if (!found || std::any_of(basins.begin(), basins.end(),
                              [&](const Basin& known) { return known.overlaps(*found); })) {
      continue;
    }
    basins.push_back(*found);
    drop_seeds_of(density.whiten(found->moments).centre, density, seeds);
  }
  std::stable_sort(basins.begin(), basins.end(),
                   [](const Basin& a, const Basin& b) { return a.log_mass > b.log_mass; });
  return basins;
}

}  // namespace pathep
