// What one call may spend: passes over the horizon, and time. Work comes in pieces that cannot be
// broken off, so a piece is begun only if the time that such pieces have taken still fits.
#pragma once

#include <array>
#include <chrono>
#include <cstdint>
#include <initializer_list>
#include <limits>

namespace pathep {

enum class Piece : std::uint8_t {
  kSweep,
  kNewtonStep,
  kFirstGuess,
  kLinearisation,
  kLineSearch,
  kScore,
  kTubeRound,
  kTerminalSet,
  kRoutes,
  kNewMode,
  kCount
};

class Budget {
 public:
  // For each call; 0 sets no limit.
  explicit Budget(int passes = 0, double seconds = 0);

  // A call that is not `limited` still times its pieces, for those that are.
  void begin_call(bool limited = true);
  bool is_limited() const { return is_limited_; }

  bool is_timed() const { return seconds_ > 0; }

  int spent() const { return spent_; }
  void spend() { ++spent_; }
  // Whether so many passes are left, and the time to do these pieces as often, on so many stages.
  bool allows(std::initializer_list<Piece> pieces, int stages, int passes = 1) {
    return passes <= end_.pass - spent_ &&
           (end_.time == kNever || has_time(pieces, stages * passes));
  }
  // Whether that time is left, whatever the passes.
  bool has_time_for(Piece piece, int stages) {
    return end_.time == kNever || has_time({piece}, stages);
  }
  // The same as allows(), but a call always has its first pass.
  bool allows_pass(std::initializer_list<Piece> pieces, int stages) {
    return spent_ == 0 || allows(pieces, stages);
  }

  // Times a piece for as long as it lives.
  class Timer {
   public:
    Timer(Budget& budget, Piece piece, int stages)
        : budget_(budget.is_timed() ? &budget : nullptr),
          piece_(piece),
          stages_(stages),
          start_(budget_ != nullptr ? now() : 0) {}
    ~Timer() {
      if (budget_ != nullptr) budget_->record(piece_, (now() - start_) / stages_);
    }
    Timer(const Timer&) = delete;
    Timer& operator=(const Timer&) = delete;

    void discard() { budget_ = nullptr; }

   private:
    Budget* budget_;
    Piece piece_;
    int stages_;
    double start_;
  };

 private:
  static constexpr double kNever = std::numeric_limits<double>::infinity();

  struct End {
    int pass = std::numeric_limits<int>::max();
    double time = kNever;
  };

 public:
  // Narrows the budget for as long as it lives.
  class Part {
   public:
    explicit Part(Budget& budget) : budget_(budget), whole_(budget.end_) {}
    ~Part() { budget_.end_ = whole_; }
    Part(const Part&) = delete;
    Part& operator=(const Part&) = delete;

    void take_passes(int passes);
    void take_half();
    void leave_time_for(Piece piece, int stages);

   private:
    Budget& budget_;
    End whole_;
  };

 private:
  // Seconds a stage: by the mean, and at a peak that falls back toward it.
  struct Pace {
    double usual = 0, peak = 0;
  };

  static double now() {
    return std::chrono::duration<double>(std::chrono::steady_clock::now().time_since_epoch())
        .count();
  }
  Pace& pace(Piece piece) { return paces_[static_cast<std::size_t>(piece)]; }
  bool has_time(std::initializer_list<Piece> pieces, double stages);
  void record(Piece piece, double seconds);

  int passes_, spent_ = 0;
  double seconds_;
  bool is_limited_ = false;
  End end_;
  std::array<Pace, static_cast<std::size_t>(Piece::kCount)> paces_;
};

}  // namespace pathep
