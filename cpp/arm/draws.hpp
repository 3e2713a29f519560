// The numbers of one of the arm's streams, in order.
#pragma once

#include "arm/arm.hpp"
#include "smc/draws.hpp"

namespace pathep::arm {

class Draws {
 public:
  enum Use : std::uint32_t { kGoals, kWays, kGibbs };

  Draws(std::uint64_t seed, Use use) : stream_(seed, Purpose::kArm, use) {}

  double uniform() {
    if (used_ == 2) pair_ = stream_.uniforms(next_counter()), used_ = 0;
    return pair_[used_++];
  }
  int below(std::size_t count) { return static_cast<int>(uniform() * static_cast<double>(count)); }
  Configuration within(const Configuration& lower, const Configuration& upper) {
    Configuration pose(lower.size());
    for (int j = 0; j < pose.size(); ++j) pose[j] = lower[j] + uniform() * (upper[j] - lower[j]);
    return pose;
  }
  double normal() {
    if (normals_used_ == smc::kBlock) {
      const Words counter = next_counter();
      smc::draw_normals({stream_.key(), counter[0], counter[1]}, 0, normals_.data());
      normals_used_ = 0;
    }
    return normals_[normals_used_++];
  }

 private:
  Words next_counter() {
    ++count_;
    return {static_cast<std::uint32_t>(count_), static_cast<std::uint32_t>(count_ >> 32), 0, 0};
  }

  Stream stream_;
  std::uint64_t count_ = 0;
  std::array<double, 2> pair_{};
  alignas(64) std::array<double, smc::kBlock> normals_{};
  int used_ = 2, normals_used_ = smc::kBlock;
};

}  // namespace pathep::arm
