// A population of samples that runs a whole course on one thread, within the cache.
//
// At each step a sample that breaks a bound is replaced by a copy of a random survivor, and if the
// weights have grown so uneven that the effective size has halved, all are resampled.
#pragma once

#include <vector>

#include "sampling/course.hpp"
#include "sampling/families.hpp"
#include "sampling/model_calls.hpp"
#include "sampling/resampling.hpp"
#include "sampling/tally.hpp"

namespace pathep::sampling {

// It holds nothing between runs but its buffers.
class Island {
 public:
  // The evidence is the mean over the samples. With `paths`, every step's records are kept until
  // the final weights are known, to give the path moments.
  Tally run(const Course& course, const Source& source, int samples, bool paths);
  std::size_t bytes() const { return records_.size() * sizeof(double); }

 private:
  using Records = Eigen::Block<Matrix>;

  void populate();
  Records records(int legs_done);
  void begin_leg(int i);
  BlockMask draw(const Leg& leg, int at);
  void finish_block(const Leg& leg, int at);
  void move(const Leg& leg, Step step);
  bool replace_dead();
  void resample_if_uneven(const Leg& leg);
  void make_copies();
  WeightSums final_weights();

  Diagnosis nearest_miss(Step step);
  void tally_paths(Tally& tally);

  const Course* course_ = nullptr;
  Source source_;
  int samples_ = 0;
  bool paths_ = false;
  double log_evidence_ = 0;
  int until_weighing_ = 0, weighing_period_ = 1;
  double evenness_ = 1;  // the effective share of the samples, when last weighed

  Matrix records_, controls_;
  std::vector<double*> columns_;
  Vector log_weights_, outlook_;
  std::vector<float> weights_;
  std::vector<BlockMask> alive_;
  std::vector<Copy> lineage_;               // with paths: every copy made,
  std::vector<std::size_t> copies_before_;  // and their number before each leg
  Resampler resampler_;
  Families families_;
  ModelCalls calls_;
};

}  // namespace pathep::sampling
