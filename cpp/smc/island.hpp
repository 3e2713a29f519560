// A population of samples that runs a whole program on one thread, within the cache.
//
// At each step a sample that breaks a bound is replaced by a copy of a random survivor, and if the
// weights have grown so uneven that the effective size has halved, all are resampled.
#pragma once

#include <vector>

#include "smc/families.hpp"
#include "smc/function_calls.hpp"
#include "smc/program.hpp"
#include "smc/resampling.hpp"
#include "smc/tally.hpp"

namespace pathep::smc {

// It holds nothing between runs but its buffers.
class Island {
 public:
  // The evidence is the mean over the samples. With `paths`, every step's records are kept until
  // the final weights are known, to give the path moments.
  Tally run(const Program& program, const NoiseSource& source, int samples, bool paths);
  std::size_t bytes() const { return records_.size() * sizeof(double); }

 private:
  using Records = Eigen::Block<Matrix>;

  void populate();
  Records records(int stages_done);
  void begin_stage(int i);
  BlockMask draw(const ProgramStage& program_stage, int at);
  void finish_block(const ProgramStage& program_stage, int at);
  void move(const ProgramStage& program_stage, Step step);
  bool replace_dead();
  void resample_if_uneven(const ProgramStage& program_stage);
  void make_copies();
  WeightSums final_weights();

  Diagnosis nearest_miss(Step step);
  void tally_paths(Tally& tally);

  const Program* program_ = nullptr;
  NoiseSource source_;
  int samples_ = 0;
  bool paths_ = false;
  double log_evidence_ = 0;
  int until_weighing_ = 0, weighing_period_ = 1;
  double evenness_ = 1;  // the effective share of the samples, when last weighed

  Matrix records_, controls_;
  std::vector<double*> columns_;
  Vector log_weights_, twist_;
  std::vector<float> weights_;
  std::vector<BlockMask> alive_;
  std::vector<Copy> lineage_;               // with paths: every copy made,
  std::vector<std::size_t> copies_before_;  // and their number before each stage
  Resampler resampler_;
  Families families_;
  FunctionCalls calls_;
};

}  // namespace pathep::smc
