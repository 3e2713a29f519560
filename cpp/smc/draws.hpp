// Random numbers for a block of samples. Every vector level gives a sample the same bits.
#pragma once

#include "math/random.hpp"
#include "smc/block.hpp"

namespace pathep::smc {

// The address of one number for each sample of an island.
struct NoiseSource {
  static constexpr std::uint32_t kReplacement = 0xFFFF, kResampling = 0xFFFE;

  Words key;
  std::uint32_t planned_at = 0, island = 0, lookahead = 0;
  std::uint32_t channel = 0;  // a noise, or one of the above

  bool on_lattice = false;  // whether the truncated draws of a block cover their range evenly

  NoiseSource on(std::uint32_t other) const {
    return {key, planned_at, island, lookahead, other, on_lattice};
  }
};

// Each of these writes kBlock values.
void draw_bits(const NoiseSource& source, int block, std::uint32_t* out);
// Standard normals by Box–Muller, out to 6.6 deviations.
void draw_normals(const NoiseSource& source, int block, double* out);

// Draws mean + deviation ε, where ε is standard normal within [lower, upper]. Each log weight gains
// the log of the standard normal density at the result, over the density of ε. Returns the samples
// whose interval is empty.
BlockMask draw_truncated(const NoiseSource& source, int block, const double* mean, double deviation,
                         const double* lower, const double* upper, double* out,
                         double* log_weights);
// The same with no bounds.
void draw_shifted(const NoiseSource& source, int block, const double* mean, double deviation,
                  double* out, double* log_weights);

}  // namespace pathep::smc
