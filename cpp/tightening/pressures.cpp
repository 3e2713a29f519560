#include "tightening/pressures.hpp"

#include <algorithm>
#include <cmath>

#include "transcription/transcription.hpp"

namespace pathep {

Pressures::Pressures(const Transcription& transcription)
    : transcription_(&transcription),
      limits_(std::min(transcription.first_obstacle_row() + 1, transcription.stage_rows())),
      observed_(limits_),
      weights_{Vector::Zero(transcription.stage_rows()), 1,
               transcription.problem().rate_cost.empty() ? 0 : transcription.problem().controls} {}

void Pressures::forget() {
  std::fill(limits_.begin(), limits_.end(), Limit{});
  effort_ = unplanned_share_ = 0;
  fitted_ = false;
}

void Pressures::inherit(const Pressures& other, double rescale) {
  limits_ = other.limits_;
  for (Limit& limit : limits_) limit.force *= rescale, limit.weight *= rescale;
  effort_ = rescale * other.effort_;
  unplanned_share_ = other.unplanned_share_;
  fitted_ = other.fitted_;
  write_weights();
}

// What the back-offs and the feedback cost in a step, over λ; EP's own stand-off counts as 1.
double Pressures::pressure() const {
  double total = 1 + unplanned_share_ * effort_;
  for (const Limit& limit : limits_) total += limit.force * limit.margin * limit.typical;
  return total;
}

// The nearest step that a row can be moved at has a deviation that no feedback changes, so its
// multiplier has no say. In a conflict the multipliers tell only their ratios.
void Pressures::observe(const PlannedRows& plan, double share, bool in_conflict) {
  Chain& chain = plan.chain;
  const int rows = transcription_->stage_rows();
  double new_pressure = 0;
  for (std::size_t own = 0; own < limits_.size(); ++own) {
    Limit& seen = observed_[own] = {};
    double gaps = 0;
    int counted = 0;
    for (int i = 0; i < chain.length(); ++i) {
      const int end = std::min<int>(own + 1 < limits_.size() ? own + 1 : rows, chain.row_count(i));
      double gap = kInfinity;
      for (int index = static_cast<int>(own); index < end; ++index) {
        const Row& row = plan.rows[chain.index(i, index)];
        const RowResponse& response = plan.responses[chain.index(i, index)];
        if (!row.is_hard() || row.limit.is_open() || i < response.relative_degree) continue;
        const Site& site = chain.site(i, index);
        if (i > response.relative_degree)
          seen.force += std::abs(site.multiplier()) / chain.length();
        const double pinning = site.precision * reference_variance(row, site);
        seen.pinned += pinning / (1 + pinning);
        gap = std::min(gap, std::max(-row.limit.excess(site.mean), 0.0));
        seen.half_width =
            std::min(seen.half_width, transcription_->limits().room_at_rest(index, row.limit));
        seen.margin = transcription_->margins().of_rank(row.rank);
        seen.least_deviation = std::max(seen.least_deviation, response.deviation);
        if (row.rank >= kActuatorRank) continue;
        seen.unit_variance = std::max(seen.unit_variance, response.unit_variance);
        seen.unplanned =
            std::max(seen.unplanned, 1 - response.unit_variance / square(response.deviation));
      }
      if (gap < kInfinity) gaps += gap, ++counted;
    }
    if (counted > 0) seen.gap = gaps / counted, seen.pinned /= counted;
    if (!std::isfinite(seen.force)) seen.force = 0;
    if (!fitted_) limits_[own].typical = limits_[own].largest = seen.least_deviation;
    new_pressure += seen.force * seen.margin * limits_[own].typical;
  }
  const double scale = in_conflict && fitted_
                           ? std::min(kTube.growth_in_conflict * pressure() / new_pressure, 1.0)
                           : 1;
  double unplanned = 0, total = 0;
  for (std::size_t own = 0; own < limits_.size(); ++own) {
    Limit &limit = limits_[own], &seen = observed_[own];
    limit.force += share * (scale * seen.force - limit.force);
    limit.pinned = seen.pinned, limit.gap = seen.gap, limit.half_width = seen.half_width,
    limit.margin = seen.margin;
    limit.least_deviation = seen.least_deviation, limit.unit_variance = seen.unit_variance;
    if (limit.unit_variance == 0) continue;
    const double say = limit.force * limit.least_deviation + kTube.least_stake;
    unplanned += say * seen.unplanned, total += say;
  }
  unplanned_share_ = total > 0 ? unplanned / total : 0;
}

// The feedback is optimal if each weight × σ² is the row's multiplier × its back-off. A barrier
// stands in for the multiplier that a row would get if its back-off outgrew its room. Returns the
// largest |log(wanted / weight)| among the rows that have a say.
double Pressures::find_wanted_weights() {
  const double total = pressure();
  double at_stake = total - 1 + kTube.least_stake;
  for (Limit& limit : limits_) {
    limit.wanted = limit.stiffness = 0;
    if (limit.margin == 0) continue;
    const double slope = limit.force * limit.margin, share = slope * limit.typical / total;
    const double retreat =
        kTube.retreat * std::max(share, limit.pinned) * limit.margin * limit.largest;
    const double back_off = limit.margin * limit.largest;
    const auto use_of = [&](double room) {
      room = std::max(kTube.share_of_room * room,
                      kTube.least_room * limit.margin * limit.least_deviation);
      return back_off > 0 ? std::min(back_off / room, kTube.largest_use) : 0;
    };
    const double of_width = std::pow(use_of(limit.half_width), kTube.barrier_power),
                 of_gap = std::pow(use_of(limit.gap + retreat), kTube.barrier_power);
    const double soft = 1 / (1 + of_gap / kTube.most_of_gap);
    const double barrier = total * (of_width + of_gap * soft);
    // A σ that has run away, or gone to nothing, would take the weight with it.
    double deviation =
        std::min(limit.typical,
                 kTube.largest_use * std::max(std::min(limit.half_width, limit.gap) / limit.margin,
                                              limit.least_deviation));
    if (limit.least_deviation == 0 && limit.largest < kLargestDeviation) deviation = limit.typical;
    if (slope > 0)
      deviation = std::max(deviation,
                           std::min(kTube.least_say * total / slope,
                                    limit.least_deviation > 0 ? limit.least_deviation : kInfinity));
    const double stake = slope * deviation + barrier;
    if (!(stake > 0 && deviation > 0)) continue;
    limit.wanted = stake / square(deviation);
    limit.stiffness = kTube.barrier_power * total * (of_width + of_gap * square(soft)) / stake;
    at_stake += std::min(barrier, total);
  }
  double worst = 0;
  for (const Limit& limit : limits_) {
    const double larger = std::max(limit.wanted, limit.weight);
    if (larger * square(limit.typical) > kTube.least_say * at_stake)
      worst = std::max(worst, std::log(larger / std::min(limit.wanted, limit.weight)) /
                                  (1 + kTube.sensitivity * limit.stiffness));
  }
  return worst;
}

// Newton's step in the logarithms, with a typical ∂log σ/∂log weight; halved when it turns back.
void Pressures::step_weights(bool is_first) {
  const double total = pressure();
  for (Limit& limit : limits_) {
    if (is_first) limit.last_step = 0, limit.damping = 1;
    // A weight that has had no say has no logarithm to step from.
    if (limit.wanted == 0 || limit.weight * square(limit.typical) < kTube.least_stake) {
      limit.weight = limit.stiffness > 1 && limit.largest < kLargestDeviation
                         ? std::min(limit.wanted, total / square(limit.typical))
                         : limit.wanted;
      continue;
    }
    const double step =
        std::log(limit.wanted / limit.weight) / (1 + kTube.sensitivity * limit.stiffness);
    limit.damping =
        step * limit.last_step < 0 ? limit.damping / 2 : std::min(1.5 * limit.damping, 1.0);
    limit.last_step = step;
    limit.weight *=
        std::exp(limit.damping * std::clamp(step, -kTube.longest_step, kTube.longest_step));
  }
  write_weights();
}

void Pressures::write_weights() {
  weights_.effort = std::max(unplanned_share_, kTube.least_effort);
  for (int row = 0; row < weights_.rows.size(); ++row) {
    const Limit& limit = limit_of(row);
    weights_.rows[row] = limit.weight;
    weights_.effort =
        std::max(weights_.effort, limit.weight * limit.unit_variance / kTube.stiffest);
  }
}

// Each limit's deviations over the steps at which it has a back-off.
void Pressures::take_deviations(const PlannedRows& plan,
                                const Eigen::Ref<const RowMatrix>& deviations, double effort) {
  effort_ = effort;
  fitted_ = true;
  const auto deviation = [&](int i, int index) {
    return deviations(std::min<Eigen::Index>(i, deviations.rows() - 1), index);
  };
  Chain& chain = plan.chain;
  const int stages = transcription_->tube_length(plan.front);
  for (Limit& limit : limits_) limit.typical = limit.largest = 0;
  for (int index = 0; index < deviations.cols(); ++index) {
    Limit& limit = limit_of(index);
    double squares = 0;
    int counted = 0;
    for (int i = 0; i < stages; ++i) {
      const int stage = std::min(i, chain.length() - 1);
      if (index >= chain.row_count(stage) || plan.rows[chain.index(stage, index)].limit.is_open())
        continue;
      squares += square(deviation(i, index)), ++counted;
      limit.largest = std::max(limit.largest, deviation(i, index));
    }
    limit.typical =
        std::max({limit.typical, std::sqrt(squares / std::max(counted, 1)), limit.least_deviation});
  }
}

}  // namespace pathep
