// Samples move in blocks of 64, a sample per vector lane.
#pragma once

#include <cstdint>

#include "math/simd_functions.hpp"

namespace pathep::smc {

using simd::Bits, simd::Doubles, simd::Floats, simd::Ints, simd::kDoubleLanes, simd::kFloatLanes;
using simd::reinterpret;

inline constexpr int kBlock = 64;
using BlockMask = std::uint64_t;  // a bit per sample

constexpr int padded(std::int64_t samples) {
  return static_cast<int>((samples + kBlock - 1) / kBlock * kBlock);
}

}  // namespace pathep::smc
