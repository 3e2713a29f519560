#include "working_set/working_set.hpp"

#include <algorithm>
#include <cmath>

namespace pathep {
namespace {

constexpr double kIsMember = -kInfinity;  // a clearance that no mean comes within

}  // namespace

PATHEP_INLINE double WorkingSet::entry(int place, const double* outputs) const {
  if (!is_terminal(place)) return outputs[place];
  double total = 0;
  for (int j = 0; j < layout_.end_states; ++j)
    total += directions_(place - first_terminal_, j) * outputs[layout_.end_state() + j];
  return total;
}

PATHEP_INLINE const double* WorkingSet::covariances(int place) {
  Prior& prior = *factorised_;
  if (!is_terminal(place)) return prior.covariances(place);
  const int k = place - first_terminal_;
  if (std::exchange(terminal_keys_[k], prior_key_) != prior_key_) {
    direction_ = directions_.row(k);
    combine(&terminal_covariances_(0, k), nullptr, layout_.size(), layout_.end_states,
            direction_.data(), [&](int j) { return prior.covariances(layout_.end_state() + j); });
  }
  return &terminal_covariances_(0, k);
}

PATHEP_INLINE void WorkingSet::set_limit(Row& row, int place) const {
  if (is_terminal(place)) return;
  row.limit = {window_->lower[place], window_->upper[place]};
  row.bounds = entries_[place] > 0 ? inset(row.limit, back_offs_[place]) : Interval{};
}

// The prior's deviations are the largest that any sites can leave.
void WorkingSet::reset_clearances() {
  const int end = layout_.end_state();
  clearances_.head(end) = entries_.head(end).cwiseProduct(window_->prior->deviations().head(end));
  clearances_.tail(terminal_deviations_.size()) =
      entries_.tail(terminal_deviations_.size()).cwiseProduct(terminal_deviations_);
  for (const Member& member : members_) clearances_[member.place] = kIsMember;
}

void WorkingSet::follow_resting_limits() {
  for (int k = 0; k < terminal_rows_; ++k) {
    Row& row = rows_[first_terminal_ + k];
    terminal_sources_[k].write_bounds(window_->resting_limits[terminal_sources_[k].source], row);
    terminal_lower_[k] = row.bounds.lower, terminal_upper_[k] = row.bounds.upper;
  }
}

void WorkingSet::slide() {
  const int rows = layout_.rows, end = layout_.end_state();
  const bool has_ended = step_ + layout_.length >= transcription_->problem().steps;
  if (has_ended) terminal_rows_ = 0;
  if (transcription_->limits_move_after(step_ + layout_.length)) follow_resting_limits();
  if (members_.empty()) return;
  // A clearance moves with its row, and those of a new stage are the widest.
  const int moved = layout_.length == transcription_->shape().capacity ? end - rows : end;
  const Vector& deviations = window_->prior->deviations();
  for (int place = 0; place < end; ++place) {
    const double widest = entries_[place] * deviations[place];
    clearances_[place] = place < moved ? std::min(widest, clearances_[place + rows]) : widest;
  }
  for (std::size_t k = 0; k < members_.size();) {
    Member& member = members_[k];
    if (!is_terminal(member.place)) member.place -= rows, --member.stage;
    if ((is_terminal(member.place) ? !has_ended : member.stage >= 0) && follow_row(member)) {
      ++k;
    } else {
      member = members_.back();
      members_.pop_back();
    }
  }
  if (members_.empty()) reset_clearances();
}

// Returns whether it still has bounds.
PATHEP_INLINE bool WorkingSet::follow_row(Member& member) {
  const Interval old = member.row.bounds;
  member.row = rows_[member.place];
  set_limit(member.row, member.place);
  follow_bounds(member.site, old, member.row.bounds, kWorking.bounds_weight);
  if (member.row.bounds.is_open()) clearances_[member.place] = 0;
  return !member.row.bounds.is_open();
}

PATHEP_INLINE SiteSystem::Marginal WorkingSet::predict(int place, double mean) {
  const double* column = covariances(place);
  const double variance = entry(place, column);
  SiteSystem::Marginal marginal =
      system_.predict({mean, variance}, [&](int k) { return entry(members_[k].place, column); });
  marginal.variance = std::max(marginal.variance, kWorking.resolution * variance);
  return marginal;
}

// Those of an earlier prior serve while it is nearly the same: the means are then refined.
bool WorkingSet::keeps_factors(Windows& windows) {
  if (prior_key_ < 0 || ++since_factorising_ > kWorking.factorising_period) return false;
  factorised_ = window_->prior.get();
  if (prior_key_ == window_->prior_key) return true;
  if (members_.empty() || !windows.keeps_priors()) return false;
  factorised_ = windows.prior(prior_key_).get();
  const auto was = factorised_->deviations().array(), is = window_->prior->deviations().array();
  return ((was - is).abs() <= kWorking.stale_prior * is).all();
}

void WorkingSet::factorise() {
  factorised_ = window_->prior.get(), prior_key_ = window_->prior_key;
  system_.clear();
  for (Member& member : members_) {
    member.free_mean = entry(member.place, free_means_.data());
    system_.append(predict(member.place, member.free_mean), member.site.precision,
                   member.site.shift);
  }
  since_factorising_ = 0;
}

void WorkingSet::dismiss(int k) {
  const Member& member = members_[k];
  clearances_[member.place] = entries_[member.place] * prior_deviation(member.place);
  system_.remove(k);
  members_[k] = members_.back();
  members_.pop_back();
}

// A site's mean is kept where its precision is not, as when that has hardly changed.
PATHEP_INLINE void WorkingSet::fit(int k, SiteSystem::Marginal marginal) {
  Member& member = members_[k];
  Site& site = member.site;
  const double before = site.precision;
  --fits_left_;
  if (!fitter_.fit_alone(member.stage, member.row, site, marginal.mean, marginal.variance) ||
      (site.precision * marginal.variance < kWorking.weakest && site.precision <= before &&
       square(site.multiplier()) * marginal.variance < square(kWorking.weakest))) {
    return dismiss(k);
  }
  const double change = (site.precision - before) * marginal.variance;
  if (std::abs(change) < kWorking.held_precision) {
    site.set_precision(before);
    member.variance = marginal.variance;
    return system_.change_shift(k, site.shift);
  }
  site.set_precision(std::max(site.precision, kWorking.bluntest * before));
  member.variance = marginal.variance / (1 + change);
  system_.change(k, site.precision, site.shift);
}

// A later site matters less to the first control, and may drift further.
PATHEP_INLINE bool WorkingSet::is_trusted(const Member& member, SiteSystem::Marginal marginal) {
  const double drift = member.site.trusted.violation(marginal.mean);
  return square(drift) <=
             square(laxity_at(member.stage) * member.row.spread_share) * member.variance &&
         std::abs(marginal.variance - member.variance) <
             (kWorking.trusted_variance + kWorking.variance_laxity * member.stage) *
                 member.variance &&
         !is_outside(member.row, member.site, marginal.mean);
}

// Fits the sites whose marginals have moved. Returns whether there were any.
bool WorkingSet::sweep() {
  const int fits_before = fits_left_;
  for (int k = 0; k < system_.size(); ++k) {
    const SiteSystem::Marginal marginal = system_.marginal(k);
    Member& member = members_[k];
    member.site.mean = marginal.mean;
    if (!is_trusted(member, marginal)) fit(k, marginal);
  }
  return fits_left_ < fits_before;
}

void WorkingSet::find_means() {
  Prior& prior = *window_->prior;
  int count = 0;
  bool is_held = false;
  for (int k = 0; k < system_.size(); ++k) {
    const int place = members_[k].place;
    if (!is_terminal(place)) {
      columns_[count] = prior.covariances(place), weights_[count++] = system_.multipliers()[k];
      continue;
    }
    if (!std::exchange(is_held, true)) direction_.setZero();
    direction_ += system_.multipliers()[k] * directions_.row(place - first_terminal_);
  }
  for (int j = 0; is_held && j < layout_.end_states; ++j)
    columns_[count] = prior.covariances(layout_.end_state() + j), weights_[count++] = direction_[j];
  combine(means_.data(), free_means_.data(), layout_.size(), count, weights_.data(),
          [&](int k) { return columns_[k]; });
  if (terminal_rows_ == 0) return;
  combine(&means_[first_terminal_], nullptr, terminal_rows_, layout_.end_states,
          &means_[layout_.end_state()], columns_of(directions_));
}

// Lists the rows that have come within their clearance. Returns whether there are any.
bool WorkingSet::screen() {
  using simd::Doubles, simd::load;
  candidates_.clear();
  const auto look = [&](int first, int count, const double* lower, const double* upper) {
    for (int i = 0; i < count; i += simd::kDoubleLanes) {
      const Doubles mean = load<Doubles>(&means_[first + i]);
      const Doubles gap =
          simd::min(mean - load<Doubles>(lower + i), load<Doubles>(upper + i) - mean) -
          load<Doubles>(&back_offs_[first + i]);
      const Doubles clearance = load<Doubles>(&clearances_[first + i]);
      for (auto near = simd::lane_bits(gap < clearance); near != 0; near &= near - 1) {
        const int lane = __builtin_ctzll(near);
        candidates_.push_back({gap[lane] / clearance[lane], first + i + lane});
      }
    }
  };
  look(0, layout_.end_state(), window_->lower.data(), window_->upper.data());
  look(first_terminal_, terminal_rows_, terminal_lower_.data(), terminal_upper_.data());
  return !candidates_.empty();
}

// Gives the row a site if it needs one. Returns false if the chain must decide.
bool WorkingSet::admit(int place) {
  Member member{place, stage_of(place), 0, entry(place, free_means_.data()), rows_[place], {}};
  set_limit(member.row, place);
  const Row& row = member.row;
  const auto [mean, variance] = predict(place, means_[place]);
  const double unit = row.unit_variance, free_variance = square(prior_deviation(place));
  member.site.variance_ratio = unit > 0 ? std::min(free_variance / unit, 1.0) : free_variance;
  if (!has_sides(row, member.site) || !(free_variance > kWorking.resolution * unit))
    return !is_outside(row, member.site, mean);
  const double clearance = entries_[place] * std::sqrt(variance);
  if (member.stage >= kEp.nearest_stages) clearances_[place] = clearance;
  if (-row.bounds.excess(mean) >= clearance) return true;
  --fits_left_;
  if (!fitter_.fit_alone(member.stage, row, member.site, mean, variance)) return false;
  if (static_cast<int>(members_.size()) == capacity_) return false;
  member.site.set_precision(std::max(member.site.precision, kWorking.bluntest / variance));
  member.variance = variance / (1 + member.site.precision * variance);
  system_.append({mean, variance}, member.site.precision, member.site.shift);
  members_.push_back(member);
  clearances_[place] = kIsMember;
  return true;
}

// Whether the system of sites agrees with the means that the prior gives its multipliers.
bool WorkingSet::are_means_consistent() const {
  return std::all_of(members_.begin(), members_.end(), [&](const Member& member) {
    return square(means_[member.place] - member.site.mean) <=
           square(kWorking.accuracy * member.row.spread_share) * member.variance;
  });
}

std::optional<Work> WorkingSet::conclude() {
  Work work{1, fitter_.report().residual};
  stake_ = 0;
  for (int k = 0; k < system_.size(); ++k) {
    const auto& [place, stage, variance, free_mean, row, site] = members_[k];
    const double mean = means_[place];
    stake_ += std::abs(system_.multipliers()[k]) * row.deviation;
    if (!row.yields_at(mean)) continue;
    work.margins_relaxed = true;
    if (terminal_rows_ > 0 && stage >= layout_.length / 2 &&
        lacks_steps_for(row, mean, transcription_->margins()))
      return {};
  }
  if (!std::isfinite(first_noise().sum())) return {};
  return work;
}

std::optional<Work> WorkingSet::solve(const InitialCondition& initial, Windows& windows) {
  const bool slides = initial.step > step_ && will_slide(windows);
  step_ = initial.step;
  window_ = &windows.at(step_);
  const Prior& prior = *window_->prior;
  layout_ = prior.layout();
  if (slides) slide();
  transcription_->write_start(initial, start_);
  combine(free_means_.data(), window_->constant.data(), layout_.size(),
          static_cast<int>(prior.by_start().cols()), start_.data(), columns_of(prior.by_start()));
  if (window_->needs_chain || (slides && static_cast<int>(members_.size()) > sliding_capacity_))
    return {};

  if (slides || !keeps_factors(windows)) {
    factorise();
  } else {
    system_.follow([&](int k) {
      const double was = members_[k].free_mean;
      return (members_[k].free_mean = entry(members_[k].place, free_means_.data())) - was;
    });
  }
  const bool had_members = !members_.empty();
  fitter_ = SiteFitter({Effort::kRealTime, false, 1, 0});
  for (fits_left_ = kWorking.fits_a_site * capacity_; fits_left_ > 0;) {
    if (sweep()) continue;
    find_means();
    if (!are_means_consistent()) {
      system_.follow([&](int k) { return means_[members_[k].place] - members_[k].site.mean; });
      fits_left_ -= capacity_;
      continue;
    }
    const int fits_before = fits_left_;
    if (screen()) {
      system_.mark();
      std::sort(candidates_.begin(), candidates_.end(),
                [](const Candidate& a, const Candidate& b) { return a.depth < b.depth; });
      for (const Candidate& candidate : candidates_) {
        if (!admit(candidate.place)) return {};
      }
    }
    if (fits_left_ < fits_before) continue;
    if (had_members && members_.empty()) reset_clearances();
    return conclude();
  }
  return {};
}

}  // namespace pathep
