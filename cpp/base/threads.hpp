// Parallel loops, and the means to stop a long call from outside.
#pragma once

#include <cstdint>
#include <functional>

namespace pathep {

// Calls task(index, worker) for each index in [0, count), on at most `threads` threads, the caller
// among them as worker 0. Inside another parallel loop it runs serially. The first exception that a
// task throws stops the loop and is thrown here. Safe after fork.
void parallel_for(std::int64_t count, int threads,
                  const std::function<void(std::int64_t index, int worker)>& task);

// Long loops call this often. It throws if the call has been interrupted or, in a parallel loop,
// if another task has failed. It costs one reading of the clock.
void checkpoint();

// While a InterruptPoll lives, checkpoints on its thread call `poll` about every 50 ms; poll throws
// to stop.
class InterruptPoll {
 public:
  explicit InterruptPoll(std::function<void()> poll);
  ~InterruptPoll();
  InterruptPoll(const InterruptPoll&) = delete;
  InterruptPoll& operator=(const InterruptPoll&) = delete;

  void poll_if_due();

 private:
  std::function<void()> poll_;
  std::int64_t due_ = 0;
  InterruptPoll* outer_;
};

}  // namespace pathep
