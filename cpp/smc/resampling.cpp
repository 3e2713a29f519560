#include "smc/resampling.hpp"

#include <algorithm>
#include <numeric>

namespace pathep::smc {

void Resampler::resize(int samples) {
  samples_ = samples;
  copies_.resize(samples + kBlock);
  surplus_.resize(samples);
  survivor_.resize(samples);
  std::iota(survivor_.begin(), survivor_.end(), 0);
}

int Resampler::replace_dead(const BlockMask* alive, const NoiseSource& source) {
  Copy* const copies = copies_.data();
  int* const survivor = survivor_.data();
  int dead = 0;
  for (int at = 0; at < samples_; at += kBlock) {
    BlockMask rest = ~alive[at / kBlock];
    if (samples_ - at < kBlock) rest &= (BlockMask{1} << (samples_ - at)) - 1;
    const int end = dead + __builtin_popcountll(rest);
    for (; dead < end; dead += 8) {  // past the end, so that the branch is predictable
      for (int k = 0; k < 8; ++k, rest &= rest - 1) {
        copies[dead + k].child = at + __builtin_ctzll(rest | BlockMask{1} << 63);
      }
    }
    dead = end;
  }
  const int survivors = samples_ - dead;
  count_ = survivors > 0 ? dead : 0;
  if (count_ == 0) return survivors;

  // The survivors from slot `survivors` on stand in for the dead before it, so any slot before it
  // names a survivor. This costs time for the dead alone.
  int holes = 0;
  for (int slot = survivors; slot < samples_ && copies[holes].child < survivors; ++slot) {
    survivor[copies[holes].child] = slot;
    holes += static_cast<int>(alive[slot / kBlock] >> (slot % kBlock) & 1);
    if (holes == dead) break;
  }
  alignas(64) std::uint32_t bits[kBlock];
  for (int first = 0; first < dead; first += kBlock) {
    draw_bits(source, first / kBlock, bits);
    for (int k = 0; k < std::min(kBlock, dead - first); ++k) {
      copies[first + k].parent = survivor[std::uint64_t{bits[k]} * survivors >> 32];
    }
  }
  for (int k = 0; k < holes; ++k) survivor[copies[k].child] = copies[k].child;
  return survivors;
}

void Resampler::resample(const float* weights, double offset) {
  int last = samples_ - 1;
  while (weights[last] == 0) --last;
  const double scale = samples_ / std::accumulate(weights, weights + samples_, 0.0);
  Copy* const copies = copies_.data();
  double cumulative = 0;
  int drawn = 0, children = 0, parents = 0;
  for (int i = 0; i < samples_; ++i) {
    cumulative += weights[i];
    // Rounding may neither add a draw nor leave one to the samples after the last weight.
    const int until = i >= last ? samples_
                      : weights[i] == 0
                          ? drawn
                          : std::min(static_cast<int>(cumulative * scale + offset), samples_);
    const int offspring = until - drawn;
    drawn = until;
    surplus_[i] = static_cast<float>(offspring - weights[i] * scale);
    copies[children].child = i;
    children += static_cast<int>(offspring == 0);
    copies[parents].parent = copies[parents + 1].parent = i;
    for (int k = 2; k < offspring - 1; ++k) copies[parents + k].parent = i;
    parents += std::max(offspring - 1, 0);
  }
  count_ = children;
}

WeightSums exponentiate(double* log_weights, int samples, float* weights) {
  const int size = padded(samples);
  std::fill(log_weights + samples, log_weights + size, -kInfinity);
  Doubles top[4];
  std::fill_n(top, 4, simd::fill<Doubles>(-kInfinity));
  for (int at = 0; at < size; at += 4 * kDoubleLanes) {
    for (int p = 0; p < 4; ++p) {
      top[p] = simd::max(simd::load<Doubles>(log_weights + at + p * kDoubleLanes), top[p]);
    }
  }
  WeightSums sums{-kInfinity, 0, 0};
  for (const Doubles& pack : top) {
    for (int lane = 0; lane < kDoubleLanes; ++lane)
      sums.largest = std::max(sums.largest, pack[lane]);
  }
  constexpr float kLeastExponent = -60;  // its square is still a normal number
  for (int at = 0; at < size; at += kBlock) {
    for (int i = at; i < at + kBlock; ++i) {
      weights[i] = static_cast<float>((log_weights[i] - sums.largest) * M_LOG2E);
    }
    Floats total{}, squares{};
    for (int i = at; i < at + kBlock; i += kFloatLanes) {
      const Floats exponent = simd::load<Floats>(weights + i);
      const Floats weight =
          exponent > kLeastExponent
              ? simd::exp2(simd::max(exponent, simd::fill<Floats>(kLeastExponent)))
              : Floats{};
      simd::store(weights + i, weight);
      total += weight;
      squares += weight * weight;
    }
    float block_total = 0, block_squares = 0;
    for (int lane = 0; lane < kFloatLanes; ++lane) {
      block_total += total[lane];
      block_squares += squares[lane];
    }
    sums.total += block_total;
    sums.squares += block_squares;
  }
  return sums;
}

}  // namespace pathep::smc
