// Gibbs sampling of a path, after Prevenhieber, "Monte Carlo Sampling Methods in Motor Control for
// constraint systems". Each round visits the states from the last to the first, draws poses from
// N(q[t], W), and weighs each by
//
//   p(q) = N(q; q[t−1], C_trans) N(q; q[t+1], C_trans) [q is within the limits and clear],
//
// where at the last state N(tip(q); target, C_task) stands for the missing neighbour.
#pragma once

#include "arm/scene.hpp"

namespace pathep::arm {

enum class Update : std::uint8_t {
  kWeightedMean,   // importance sampling
  kFirstAccepted,  // rejection sampling
  kMeanAccepted,
  kProvedMean,  // the weighted mean, rejected unless the motions to both neighbours are proved free
};

struct GibbsSettings {
  Matrix proposal, transition, task;  // the covariances W, C_trans and C_task
  int steps, rounds, samples;
};

// Runs all the rounds on `path`. Its first state never moves, nor does its last if `end_is_fixed`.
void sample_path(const Scene& scene, const Task& task, const GibbsSettings& settings, Update update,
                 bool end_is_fixed, Path& path);

}  // namespace pathep::arm
