// The part of WorkingSet that sets it up, and passes its sites from and to the chain.
#include <algorithm>
#include <cmath>

#include "working_set/working_set.hpp"

namespace pathep {
namespace {

// A sweep of the chain takes about (n + 4)³ operations a stage. A step with a sites takes some a²,
// or a³ if they slide.
int most_sites(const ChainShape& shape, bool slides) {
  const double sweep =
      std::pow(shape.states + 4.0, 3) * std::min(shape.capacity, kWorking.swept_stages);
  const double most = std::max(std::cbrt(kWorking.sweeps_to_factorise * sweep),
                               slides ? 0 : std::sqrt(kWorking.sweeps_to_update * sweep));
  return std::min({static_cast<int>(most), kWorking.most_sites, shape.rows * shape.capacity + 1});
}

}  // namespace

WorkingSet::WorkingSet(const Windows& windows)
    : transcription_(windows.transcription().get()),
      sliding_capacity_(most_sites(transcription_->shape(), true)),
      capacity_(most_sites(transcription_->shape(), false)),
      first_terminal_(windows.layout(transcription_->shape().capacity).padded()),
      start_(Vector::Zero(transcription_->shape().states)),
      direction_(start_),
      system_(capacity_ + 1),
      columns_(capacity_ + start_.size()),
      weights_(columns_.size()) {
  const int terminal = in_whole_lines(transcription_->shape().rows - transcription_->stage_rows());
  rows_.resize(first_terminal_ + terminal);
  back_offs_ = entries_ = clearances_ = means_ = Vector::Zero(first_terminal_ + terminal);
  free_means_.setZero(first_terminal_);
  directions_.setZero(terminal, start_.size());
  terminal_covariances_.setZero(first_terminal_, terminal);
  terminal_lower_ = terminal_upper_ = terminal_deviations_ = Vector::Zero(terminal);
  terminal_sources_.resize(terminal);
  terminal_keys_.assign(terminal, -1);
  members_.reserve(capacity_);
  candidates_.reserve(rows_.size());
}

void WorkingSet::take_terminal_row(int k, const VectorView& direction, Interval bounds) {
  directions_.row(k) = direction;
  terminal_lower_[k] = bounds.lower, terminal_upper_[k] = bounds.upper;
  const int end = layout_.end_state();
  double variance = 0;
  for (int j = 0; j < direction.size(); ++j) {
    variance += direction[j] * direction.dot(Eigen::Map<const Vector>(
                                   window_->prior->covariances(end + j) + end, direction.size()));
  }
  terminal_deviations_[k] = std::sqrt(std::max(variance, 0.0));
}

// A site stays with its step if the window slides past something, and else with its lookahead.
bool WorkingSet::will_slide(const Windows& windows) const {
  return step_ + 1 + transcription_->shape().capacity >= transcription_->problem().steps ||
         !windows.stands_still(step_ + 1);
}

bool WorkingSet::take_over(HorizonQp& qp, Windows& windows) {
  step_ = qp.front();
  const int most = will_slide(windows) ? sliding_capacity_ : capacity_;
  Chain& chain = qp.chain();
  int sites = 0;
  chain.for_each_site([&](int, const Site& site) {
    sites += static_cast<int>(
        site.precision * reference_variance(qp.rows()[chain.index(site)], site) > kWorking.weakest);
  });
  if (sites >= most) return false;
  prior_key_ = -1, start_ = qp.start();
  window_ = &windows.at(step_);
  layout_ = window_->prior->layout();
  terminal_rows_ = chain.row_count(layout_.length - 1) - layout_.rows;
  terminal_lower_.setConstant(-kInfinity), terminal_upper_.setConstant(kInfinity);
  std::fill(terminal_keys_.begin(), terminal_keys_.end(), -1);
  members_.clear();
  for (int i = 0; i < layout_.length; ++i) {
    for (int index = 0; index < chain.row_count(i); ++index) {
      const int k = index - layout_.rows,
                place = k < 0 ? i * layout_.rows + index : first_terminal_ + k;
      const Row& row = rows_[place] = qp.row(i, index);
      const bool is_movable = k >= 0 || i >= qp.response(i, index).first_movable;
      entries_[place] = is_movable ? kWorking.entry * row.spread_share : 0;
      if (k < 0) {
        back_offs_[place] = qp.held_back_off(i, index);
      } else {
        terminal_sources_[k] = qp.terminal_row(k);
        take_terminal_row(k, chain.row(i, index), row.bounds);
      }
      const Site& site = chain.site(i, index);
      const double variance = square(prior_deviation(place));
      const double weight = site.precision * variance;
      if (weight < kWorking.weakest && !(square(site.multiplier()) * variance > kWorking.weakest))
        continue;
      if (static_cast<int>(members_.size()) + 1 >= most) return false;
      // With no variance, it is fitted again at once.
      Member& member = members_.emplace_back(Member{place, i, 0, 0, row, site});
      member.site.set_precision(std::max(site.precision, kWorking.bluntest / variance));
    }
  }
  reset_clearances();
  return true;
}

void WorkingSet::hand_back(HorizonQp& qp, Windows& windows) const {
  qp.jump_to(step_, start_);
  Chain& chain = qp.chain();
  const Vector& deviations = windows.at(step_).prior->deviations();
  for (int place = 0; place < layout_.end_state(); ++place) {
    chain.site(stage_of(place), place % layout_.rows).variance_ratio =
        std::min(square(deviations[place]) / rows_[place].unit_variance, 1.0);
  }
  for (const Member& member : members_) {
    const int index = is_terminal(member.place) ? member.place - first_terminal_ + layout_.rows
                                                : member.place % layout_.rows;
    Site& site = chain.site(member.stage, index);
    if (!std::isfinite(member.site.precision + member.site.shift)) continue;
    site.precision = member.site.precision, site.shift = member.site.shift;
    site.variance_ratio = member.site.variance_ratio;
  }
}

void WorkingSet::archive(Archive& archive) {
  system_.archive(archive);
  std::size_t count = members_.size();
  members_.resize(capacity_);
  archive(terminal_rows_, layout_, step_, prior_key_, since_factorising_, stake_, rows_, back_offs_,
          entries_, clearances_, start_, directions_, terminal_lower_, terminal_upper_,
          terminal_deviations_, terminal_sources_, members_, count);
  members_.resize(count);
  if (archive.restoring()) std::fill(terminal_keys_.begin(), terminal_keys_.end(), -1);
}

}  // namespace pathep
