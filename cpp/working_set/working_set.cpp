#include "working_set/working_set.hpp"

#include <algorithm>
#include <cmath>

namespace pathep {
namespace {

constexpr const Settings::WorkingSet& kWorking = kSettings.working_set;
constexpr double kIsMember = -kInfinity;  // a clearance that no mean comes within

// A sweep of the chain takes about (n + 4)³ operations a stage. A step with a sites takes some a²,
// or a³ if they slide.
int most_sites(const ChainShape& shape, bool slides) {
  const double sweep = std::pow(shape.states + 4.0, 3) * shape.capacity;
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
  terminal_keys_.assign(terminal, -1);
  members_.reserve(capacity_);
  candidates_.reserve(rows_.size());
}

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

PATHEP_INLINE double WorkingSet::prior_deviation(int place) const {
  return is_terminal(place) ? terminal_deviations_[place - first_terminal_]
                            : window_->prior->deviations()[place];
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
        take_terminal_row(k, chain.row(i, index), row.bounds);
      }
      const Site& site = chain.site(i, index);
      const double variance = square(prior_deviation(place));
      const double weight = site.precision * variance;
      if (weight < kWorking.weakest && !(square(site.multiplier()) * variance > kWorking.weakest))
        continue;
      if (static_cast<int>(members_.size()) + 1 >= most) return false;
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

void WorkingSet::slide() {
  const int rows = layout_.rows, end = layout_.end_state();
  const bool has_ended = step_ + layout_.length >= transcription_->problem().steps;
  if (has_ended) terminal_rows_ = 0;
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
    bool stays = !has_ended;
    if (!is_terminal(member.place)) {
      member.place -= rows;
      stays = member.stage-- > 0 && follow_row(member);
    }
    if (stays) {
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
    site.precision = before;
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
    if (member.variance == 0) member.variance = marginal.variance;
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
  Work work{
      1,
      fitter_.report().residual,
  };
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

void WorkingSet::archive(Archive& archive) {
  system_.archive(archive);
  std::size_t count = members_.size();
  members_.resize(capacity_);
  archive(terminal_rows_, layout_, step_, prior_key_, since_factorising_, stake_, rows_, back_offs_,
          entries_, clearances_, start_, directions_, terminal_lower_, terminal_upper_,
          terminal_deviations_, members_, count);
  members_.resize(count);
  if (archive.restoring()) std::fill(terminal_keys_.begin(), terminal_keys_.end(), -1);
}

}  // namespace pathep
