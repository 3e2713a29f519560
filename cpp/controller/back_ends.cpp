#include "controller/back_ends.hpp"

#include <algorithm>
#include <cmath>
#include <utility>

namespace pathep {
namespace {

constexpr const Settings::Reviews& kReviews = kSettings.reviews;

}  // namespace

BackEnds::BackEnds(std::shared_ptr<Windows> windows)
    : windows_(std::move(windows)), modes_(windows_->transcription()) {}

Outcome BackEnds::solve(const InitialCondition& initial, Effort effort, Budget& budget) {
  if (const std::optional<Work> work = solve_on_working_set(initial)) {
    budget.spend();
    return {Status::kOk, {}, *work};
  }
  schedule_.may_take_over = false;
  const int fits = chain().sqp(0).qp().fits();
  const Outcome outcome = modes_.solve(initial, effort, budget);
  const HorizonQp& qp = modes_.sqp(0).qp();
  schedule_.period = qp.fits() > fits || schedule_.period == 0
                         ? kReviews.shortest_period
                         : std::min(2 * schedule_.period, kReviews.longest_period);
  schedule_.pause = std::max(schedule_.pause - 1, 0);
  schedule_.may_take_over = effort == Effort::kRealTime && outcome.status == Status::kOk &&
                            !outcome.work.fell_back && schedule_.pause == 0 && qp.has_settled();
  return outcome;
}

std::optional<Work> BackEnds::solve_on_working_set(const InitialCondition& initial) {
  if (!schedule_.may_take_over || schedule_.is_review_due) return {};
  const Transcription& transcription = *windows_->transcription();
  const Step last = schedule_.is_working ? working_set().step() : modes_.sqp(0).qp().front();
  if ((initial.step != last && initial.step != last + 1) || !initial.has_previous ||
      !windows_->serves(initial.step) ||
      transcription.needs_reach(initial.step + transcription.window(initial.step)))
    return {};
  if (!schedule_.is_working) {
    if (!windows_->serves(last)) return {};
    modes_.sqp(0).qp().finish_stale_rows();
    if (!working_set().take_over(modes_.sqp(0).qp(), *windows_)) return pause(), std::nullopt;
    schedule_.is_working = true;
  }
  std::optional<Work> work = working_set().solve(initial, *windows_);
  if (!work) return pause(), std::nullopt;
  const HorizonQp& qp = modes_.sqp(0).qp();
  if (work->margins_relaxed && qp.is_price_due(schedule_.since_review)) return {};
  work->margins_relaxed |= qp.cuts_a_back_off();
  schedule_.is_review_due = is_review_due();
  return work;
}

// The back-offs follow the multipliers. So they are reviewed less often while reviews change
// nothing, sooner when the multipliers change, and never while there are none. The terminal set
// also follows the data.
bool BackEnds::is_review_due() {
  Schedule& due = schedule_;
  if (due.since_review++ == 0) due.stake = due.reviewed_stake = working_set().stake();
  due.stake += kReviews.newest_share * (working_set().stake() - due.stake);
  if (due.since_review < kReviews.shortest_period) return false;
  due.failures = 0;
  const Transcription& transcription = *windows_->transcription();
  if (transcription.has_terminal_set() && transcription.problem().rest_varies()) return true;
  const auto [least, most] = std::minmax(due.stake, due.reviewed_stake);
  const double negligible = kReviews.least_stake * transcription.shape().capacity;
  if (most > kReviews.change * least + negligible) return true;
  return due.since_review >= due.period &&
         (most > negligible || transcription.limits_move_after(working_set().step()));
}

// Each failure in a row doubles it.
void BackEnds::pause() {
  schedule_.pause = std::min(1 << std::min(schedule_.failures++, 8), kReviews.longest_period);
}

Modes& BackEnds::chain() {
  if (std::exchange(schedule_.is_working, false)) {
    working_set().hand_back(modes_.sqp(0).qp(), *windows_);
    modes_.sqp(0).resume(schedule_.since_review);
  }
  schedule_.is_review_due = false;
  schedule_.since_review = 0;
  return modes_;
}

bool BackEnds::can_solve(Step step, Budget& budget) {
  return modes_.sqp(0).can_iterate(budget, windows_->transcription()->window(step));
}

void BackEnds::prepare(Step first, Step end, bool with_covariances) {
  if (!windows_->serves(first)) return;
  windows_->prepare(first, end, with_covariances);
  working_set();
}

void BackEnds::forget() {
  modes_.forget();
  schedule_ = {};
}

void BackEnds::inherit(BackEnds& other) {
  other.schedule_.may_take_over = false;
  modes_.inherit(other.chain());
}

void BackEnds::hold_margins_of(BackEnds& running, Step step) {
  const Transcription& transcription = *windows_->transcription();
  HorizonQp& theirs = running.modes_.sqp(0).qp();
  const Step front = running.schedule_.is_working ? running.working_set().step() : theirs.front();
  if ((theirs.chain().length() > 0 && step >= front &&
       step < front + transcription.window(front)) ||
      transcription.problem().steps == kEndless)
    modes_.sqp(0).qp().hold_margins_of(theirs);
}

void BackEnds::first_control(Eigen::Ref<Vector> out) {
  if (!schedule_.is_working) return modes_.first_control(out);
  windows_->transcription()->control(working_set().step(), working_set().first_noise(), out);
}

bool BackEnds::is_short_sighted() {
  if (schedule_.is_working || !modes_.sqp(0).is_short_sighted()) return false;
  schedule_.may_take_over = false;
  return true;
}

// On a copy, so that asking changes no later answer.
MarginKept BackEnds::margin_kept() {
  if (!schedule_.is_working) return modes_.sqp(0).margin_kept();
  HorizonQp qp = modes_.sqp(0).qp();
  working_set().hand_back(qp, *windows_);
  qp.chain().propagate_means(qp.start());
  return qp.margin_kept();
}

void BackEnds::archive(Archive& archive) {
  modes_.archive(archive);
  bool has_working_set = working_set_.has_value();
  archive(schedule_, has_working_set);
  if (has_working_set) working_set().archive(archive);
}

}  // namespace pathep
