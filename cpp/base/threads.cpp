#include "base/threads.hpp"

#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <chrono>
#include <condition_variable>
#include <exception>
#include <future>
#include <memory>
#include <mutex>
#include <stdexcept>
#include <unsupported/Eigen/CXX11/ThreadPool>
#include <utility>

namespace pathep {
namespace {

constexpr std::chrono::milliseconds kPollPeriod{50};

struct Cancelled : std::exception {};

struct Loop {
  std::int64_t count = 0;
  const std::function<void(std::int64_t, int)>* task = nullptr;
  std::atomic<std::int64_t> next{0};
  std::atomic<bool> failed{false};
  std::atomic<int> helpers{0};  // pool threads at work in this loop
  std::mutex mutex;
  std::condition_variable idle;
  std::exception_ptr error;

  template <class Work>
  void guarded(Work work) {
    try {
      work();
    } catch (...) {
      const std::lock_guard<std::mutex> lock(mutex);
      if (!failed.exchange(true)) error = std::current_exception();
    }
  }

  void work(int worker);
  void help(int worker);
  void wait_for_helpers();
};

thread_local InterruptPoll* current_watch = nullptr;
thread_local const Loop* current_loop = nullptr;

void Loop::work(int worker) {
  current_loop = this;
  guarded([&] {
    for (std::int64_t index = next++; index < count; index = next++) {
      checkpoint();
      (*task)(index, worker);
    }
  });
  if (failed) next = count;
  current_loop = nullptr;
}

// A helper that starts after the caller has left finds no index, and so never touches `task`.
void Loop::help(int worker) {
  ++helpers;
  work(worker);
  const std::lock_guard<std::mutex> lock(mutex);
  --helpers;
  idle.notify_one();
}

void Loop::wait_for_helpers() {
  // Waking from a sleep takes longer than most last tasks, so spin first.
  const auto until = std::chrono::steady_clock::now() + std::chrono::microseconds(200);
  while (helpers > 0 && std::chrono::steady_clock::now() < until) std::this_thread::yield();
  std::unique_lock<std::mutex> lock(mutex);
  while (!idle.wait_for(lock, kPollPeriod, [&] { return helpers == 0; })) {
    lock.unlock();
    if (!failed) guarded(checkpoint);
    lock.lock();
  }
}

// Holds a pool's threads back until all have started. If the system refuses one, the others end;
// Eigen would wait for them for ever.
class AllOrNone : public Eigen::StlThreadEnvironment {
 public:
  explicit AllOrNone(int threads) : missing_(threads) {}

  EnvThread* CreateThread(const std::function<void()>& work) {  // NOLINT: Eigen fixes this name
    try {
      auto* thread = new EnvThread([work, go = go_] {
        if (go.get()) work();
      });
      if (--missing_ == 0) verdict_->set_value(true);
      return thread;
    } catch (const std::exception&) {
      verdict_->set_value(false);
      throw std::runtime_error("the system would not start so many threads; give fewer `threads`");
    }
  }

 private:
  int missing_;
  std::shared_ptr<std::promise<bool>> verdict_ = std::make_shared<std::promise<bool>>();
  std::shared_future<bool> go_ = verdict_->get_future();
};

using Pool = Eigen::ThreadPoolTempl<AllOrNone>;

// Pools are never destroyed: a forked child has their memory but not their threads.
Pool& pool_with(int threads) {
  struct Owned {
    pid_t process;
    Pool pool;
    Owned* replaced;
  };
  static std::atomic<Owned*> newest{nullptr};
  Owned* owned = newest;
  if (owned == nullptr || owned->process != getpid() || owned->pool.NumThreads() < threads) {
    owned = new Owned{getpid(), Pool(threads, AllOrNone(threads)), owned};
    newest = owned;
  }
  return owned->pool;
}

}  // namespace

void parallel_for(std::int64_t count, int threads,
                  const std::function<void(std::int64_t, int)>& task) {
  const int workers = static_cast<int>(std::min<std::int64_t>(threads, count));
  if (workers <= 1 || current_loop != nullptr) {
    for (std::int64_t index = 0; index < count; ++index) {
      checkpoint();
      task(index, 0);
    }
    return;
  }
  const auto loop = std::make_shared<Loop>();
  loop->count = count;
  loop->task = &task;
  Pool& pool = pool_with(workers - 1);
  loop->guarded([&] {
    for (int worker = 1; worker < workers; ++worker) {
      pool.Schedule([loop, worker] { loop->help(worker); });
    }
  });
  loop->work(0);
  loop->wait_for_helpers();
  if (loop->error) std::rethrow_exception(std::exchange(loop->error, nullptr));
}

void checkpoint() {
  if (current_loop != nullptr && current_loop->failed) throw Cancelled{};
  if (current_watch != nullptr) current_watch->poll_if_due();
}

InterruptPoll::InterruptPoll(std::function<void()> poll)
    : poll_(std::move(poll)), outer_(std::exchange(current_watch, this)) {}

InterruptPoll::~InterruptPoll() { current_watch = outer_; }

void InterruptPoll::poll_if_due() {
  using std::chrono::milliseconds;
  const auto now = std::chrono::steady_clock::now().time_since_epoch();
  const std::int64_t time = std::chrono::duration_cast<milliseconds>(now).count();
  if (time < due_) return;
  const bool started = due_ != 0;
  due_ = time + kPollPeriod.count();
  if (started) poll_();
}

}  // namespace pathep
