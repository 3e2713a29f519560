// What the working set needs of each step's window, worked out once and kept in tables of bounded
// size. An entry depends only on its step, so no answer depends on what the tables hold.
#pragma once

#include <memory>
#include <optional>
#include <vector>

#include "transcription/horizon_qp.hpp"
#include "working_set/prior.hpp"

namespace pathep {

struct Window {
  Step key = -1, prior_key = -1;  // the steps that stand for all those with the same
  std::shared_ptr<Prior> prior;
  Vector constant, lower, upper;  // by output: the prior's mean from a start of zero, and the limit
  std::vector<Interval> resting_limits;
  bool needs_chain = false;  // its limits exclude each other, or have just stopped moving
};

class Windows {
 public:
  explicit Windows(std::shared_ptr<const Transcription> transcription);

  const std::shared_ptr<const Transcription>& transcription() const { return transcription_; }
  // That of a window of this many stages.
  OutputLayout layout(int length) const;
  // Whether the working set may take this step.
  bool serves(Step step) const { return serves_all_ || (serves_steady_ && is_steady(step)); }
  // Whether the window is the same from one step to the next, but for its terminal cost.
  bool stands_still(Step step) const { return step > data_.last || step < before_data_; }
  bool keeps_priors() const { return serves_all_; }
  // Valid until the next call.
  const Window& at(Step step) {
    const Window* window = table_.empty() ? nullptr : &table_[step & mask_];
    return window != nullptr && window->key == step ? *window : find(step);
  }
  // That of a window's prior_key. It stays, unless only steady windows are served and another is
  // asked for.
  const std::shared_ptr<Prior>& prior(Step key);
  // Fills the tables for these steps, as far as they go, so that no call allocates. The covariances
  // can still wait until they are needed.
  void prepare(Step first, Step end, bool with_covariances);

  // Those of the longer horizon.
  std::shared_ptr<Windows> longer;

 private:
  bool is_steady(Step step) const;
  Step prior_key(Step step) const;
  const Window& find(Step step);
  HorizonQp& load(Step step);
  void fill(Window& window, Step step);

  std::shared_ptr<const Transcription> transcription_;
  VaryingSteps data_;
  Step before_data_ = 0, mask_ = 0;
  bool serves_all_ = false, serves_steady_ = false;
  std::optional<HorizonQp> loader_;  // it never has a site
  std::vector<Window> table_;
  std::vector<std::pair<Step, std::shared_ptr<Prior>>> priors_;
  Window steady_;
};

}  // namespace pathep
