#include "tightening/tube.hpp"

#include <algorithm>
#include <cmath>

#include "transcription/transcription.hpp"

namespace pathep {
namespace {

constexpr const Settings::Tube& kTube = kSettings.tube;
constexpr double kLargestDeviation = 1e100;  // of a mode that no feedback holds

class CovarianceRecorder final : public CovarianceVisitor {
 public:
  CovarianceRecorder(const Problem& problem, const PlannedRows& plan)
      : states_(problem.states),
        earliest_(problem.nonlinear ? plan.front : 0),
        plan_(plan),
        noise_(problem) {
    covariances = noise_.in_transit(plan.plant, plan.front, earliest_);
    first_ = covariances.rows();
    covariances.conservativeResize(first_ + plan.chain.length(), Eigen::NoChange);
  }

  const StepNoise& noise(int i) override {
    return noise_.at(plan_.plant, plan_.front + i, earliest_);
  }
  bool visit(int i, const MatrixView& covariance, const VectorView& /*rows*/,
             const VectorView& /*noises*/) override {
    Eigen::Map<Matrix>(covariances.row(first_ + i).data(), states_, states_) =
        covariance.topLeftCorner(states_, states_);
    return true;
  }

  RowMatrix covariances;

 private:
  int states_;
  Eigen::Index first_;
  Step earliest_;
  const PlannedRows& plan_;
  PlantNoise noise_;
};

}  // namespace

Tube::Tube(const Transcription& transcription)
    : transcription_(&transcription),
      varies_(!transcription.shape().shared_dynamics || !transcription.shape().shared_rows ||
              transcription.problem().noise_varies()),
      limits_(std::min(transcription.first_obstacle_row() + 1, transcription.stage_rows())),
      observed_(limits_),
      weights_{Vector::Zero(transcription.stage_rows()), 1,
               transcription.problem().rate_cost.empty() ? 0 : transcription.problem().controls},
      loop_(transcription.shape(), transcription.stage_rows(),
            !varies_ || !transcription.has_tube()),
      noise_(transcription.problem()),
      deviations_(RowMatrix::Zero(transcription.has_tube() ? transcription.tube_length() : 1,
                                  transcription.stage_rows())),
      before_(deviations_) {}

void Tube::forget() {
  std::fill(limits_.begin(), limits_.end(), Limit{});
  deviations_.row(steady_from_ = 0).setZero();
  stages_ = 1;

  effort_ = unplanned_share_ = 0;
  fitted_ = false;
}

// What the back-offs and the feedback cost in a step, over λ; EP's own stand-off counts as 1.
double Tube::pressure() const {
  double total = 1 + unplanned_share_ * effort_;
  for (const Limit& limit : limits_) total += limit.force * limit.margin * limit.typical;
  return total;
}

// The nearest step that a row can be moved at has a deviation that no feedback changes, so its
// multiplier has no say. In a conflict the multipliers tell only their ratios.
void Tube::observe(const PlannedRows& plan, double share, bool in_conflict) {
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
double Tube::find_wanted_weights() {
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

bool Tube::has_drifted() { return find_wanted_weights() > kTube.drift; }

// Newton's step in the logarithms, with a typical ∂log σ/∂log weight; halved when it turns back.
void Tube::step_weights() {
  const double total = pressure();
  for (Limit& limit : limits_) {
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
}

void Tube::write_weights() {
  weights_.effort = std::max(unplanned_share_, kTube.least_effort);
  for (int row = 0; row < weights_.rows.size(); ++row) {
    const Limit& limit = limit_of(row);
    weights_.rows[row] = limit.weight;
    weights_.effort =
        std::max(weights_.effort, limit.weight * limit.unit_variance / kTube.stiffest);
  }
}

const StepNoise& Tube::noise(int i) {
  return noise_.at(plan_->plant, plan_->front + std::min(i, plan_->chain.length() - 1),
                   transcription_->problem().nonlinear ? plan_->front : 0);
}

bool Tube::visit(int i, const MatrixView& /*covariance*/, const VectorView& rows,
                 const VectorView& noises) {
  double* deviations = deviations_.row(i).data();
  for (Eigen::Index row = 0; row < deviations_.cols(); ++row) {
    const double variance = row < rows.size() ? std::max(rows[row], 0.0) : 0;
    deviations[row] =
        variance < square(kLargestDeviation) ? std::sqrt(variance) : kLargestDeviation;
  }
  effort_ += last_effort_ = noises.sum();
  stages_ = i + 1;

  // It has settled if the later half of the steps has added next to nothing.
  if (varies_ || i <= transcription_->shape().states || (i & (i - 1)) != 0) return true;
  return ((deviations_.row(i) - deviations_.row(i / 2)).array().abs() >
          kTube.settled * deviations_.row(i).array())
      .any();
}

void Tube::propagate(const PlannedRows& plan, int stages) {
  plan_ = &plan;
  effort_ = 0;
  loop_.pass_back(plan.chain, weights_);
  loop_.propagate(plan.chain, stages, *this);
  effort_ = (effort_ + (stages - stages_) * last_effort_) / stages;
  if (!(effort_ < kLargestDeviation)) effort_ = kLargestDeviation;
}

// Each limit's deviations over the steps at which it has a back-off.
void Tube::summarise(const PlannedRows& plan) {
  Chain& chain = plan.chain;
  const int stages = transcription_->tube_length(plan.front);
  for (Limit& limit : limits_) limit.typical = limit.largest = 0;
  for (int index = 0; index < deviations_.cols(); ++index) {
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

double Tube::fit(const PlannedRows& plan) {
  const int stages = transcription_->tube_length(plan.front), was_steady = stages_ - 1;
  before_.topRows(was_steady + 1) = deviations_.topRows(was_steady + 1);
  for (Limit& limit : limits_) limit.last_step = 0, limit.damping = 1;
  for (int iteration = 0; iteration < kTube.most_iterations; ++iteration) {
    if (find_wanted_weights() < kTube.accuracy && iteration > 0) break;
    step_weights();
    write_weights();
    loop_.settle(plan.chain, weights_, kTube.most_riccati_steps, kTube.settled);
    propagate(plan, stages);
    summarise(plan);
  }

  fitted_ = true;
  double change = 0;  // against the plan's gap, as a back-off that it is far from changes nothing
  Chain& chain = plan.chain;
  for (int i = 0; i < chain.length(); ++i) {
    for (int index = 0; index < std::min<int>(chain.row_count(i), deviations_.cols()); ++index) {
      const Row& row = plan.rows[chain.index(i, index)];
      const double least = plan.responses[chain.index(i, index)].deviation;
      const double now = std::max(deviation(i, index), least),
                   was = std::max(before_(std::min(i, was_steady), index), least);
      const double gap = -row.limit.excess(chain.site(i, index).mean) / limit_of(index).margin;
      if (row.is_hard() && now != was && limit_of(index).margin > 0)
        change = std::max(
            change, std::abs(now - was) / std::max({now, was, gap, std::sqrt(row.unit_variance)}));
    }
  }
  steady_from_ = stages_ - 1;
  while (!varies_ && steady_from_ > 0 &&
         (deviations_.row(steady_from_ - 1).array() >=
          (1 - kTube.steady) * deviations_.row(stages_ - 1).array())
             .all())
    --steady_from_;
  return change;
}

void Tube::follow(const PlannedRows& plan) {
  if (!varies_ || !fitted_) return;
  const int fitted_stages = stages_;
  if (!loop_.is_settled(plan.chain, weights_, kTube.stale_riccati))
    loop_.settle(plan.chain, weights_, kTube.following_riccati_steps, kTube.stale_riccati);
  propagate(plan, plan.chain.length());
  stages_ = std::max(stages_, fitted_stages);
}

void Tube::inherit(const Tube& other, double rescale) {
  if (!other.fitted_ || !transcription_->has_tube()) return;
  limits_ = other.limits_;
  for (Limit& limit : limits_) limit.force *= rescale, limit.weight *= rescale;
  effort_ = rescale * other.effort_;
  unplanned_share_ = other.unplanned_share_;
  fitted_ = true;
}

RowMatrix Tube::predict_covariances(const PlannedRows& plan) const {
  Chain chain = plan.chain;
  // The plan's sites stand for the feedback against the noise that it plans with, and the weights
  // for the rest. An actuator on its bound still has its reserve.
  for (int i = 0; i < chain.length() && fitted_; ++i) {
    for (int index = 0; index < chain.row_count(i); ++index) {
      const double weight = index < weights_.rows.size() ? weights_.rows[index] : 0;
      double& precision = chain.site(i, index).precision;
      if (plan.rows[chain.index(i, index)].rank >= kActuatorRank)
        precision = std::min(precision, weight);
      precision += unplanned_share_ * (weight - precision);
    }
  }
  chain.touch(chain.length() - 1);
  ClosedLoop loop(chain.shape(), 0, false);
  loop.take_gains(chain);
  CovarianceRecorder recorder(transcription_->problem(), plan);
  loop.propagate(chain, chain.length(), recorder);
  return recorder.covariances;
}

void Tube::archive(Archive& archive) {
  loop_.archive(archive);
  archive(fitted_, limits_, weights_.rows, weights_.effort, unplanned_share_, effort_, deviations_,
          stages_, steady_from_);
}

}  // namespace pathep
