#include "base/budget.hpp"

#include <algorithm>

#include "base/settings.hpp"

namespace pathep {
namespace {

constexpr const Settings::Deadline& kDeadline = kSettings.deadline;

}  // namespace

Budget::Budget(int passes, double seconds) : passes_(passes), seconds_(seconds) { begin_call(); }

void Budget::begin_call(bool limited) {
  spent_ = 0;
  end_ = {};
  is_limited_ = limited && (passes_ > 0 || seconds_ > 0);
  if (limited && passes_ > 0) end_.pass = passes_;
  if (limited && seconds_ > 0) end_.time = now() + kDeadline.planned_share * seconds_;
}

// A piece that is refused is not timed again, so its peak falls here too.
bool Budget::has_time(std::initializer_list<Piece> pieces, double stages) {
  double needed = 0;
  for (const Piece piece : pieces) needed += pace(piece).peak;
  if (now() + needed * stages <= end_.time) return true;
  for (const Piece piece : pieces)
    pace(piece).peak += kDeadline.refusal_share * (pace(piece).usual - pace(piece).peak);
  return false;
}

void Budget::record(Piece piece, double seconds) {
  auto& [usual, peak] = pace(piece);
  if (peak > 0) seconds = std::min(seconds, kDeadline.largest_rise * peak);
  usual = usual > 0 ? usual + kDeadline.newest_share * (seconds - usual) : seconds;
  peak = std::max(seconds, peak + kDeadline.newest_share * (usual - peak));
}

void Budget::Part::take_passes(int passes) {
  budget_.end_.pass = budget_.spent_ + std::min(passes, budget_.end_.pass - budget_.spent_);
}

void Budget::Part::take_half() {
  End& end = budget_.end_;
  end.pass -= (end.pass - budget_.spent_) / 2;
  if (end.time < kNever) end.time = (now() + end.time) / 2;
}

void Budget::Part::leave_time_for(Piece piece, int stages) {
  budget_.end_.time -= budget_.pace(piece).peak * stages;
}

}  // namespace pathep
