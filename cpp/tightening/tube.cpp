#include "tightening/tube.hpp"

#include <algorithm>
#include <cmath>

#include "transcription/transcription.hpp"

namespace pathep {
namespace {

class CovarianceRecorder final : public CovarianceVisitor {
 public:
  CovarianceRecorder(const Problem& problem, const PlannedRows& plan)
      : states_(problem.states),
        earliest_(problem.first_known_step(plan.front)),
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
      pressures_(transcription),
      loop_(transcription.shape(), transcription.stage_rows(),
            !varies_ || !transcription.has_tube()),
      noise_(transcription.problem()),
      deviations_(RowMatrix::Zero(transcription.has_tube() ? transcription.tube_length() : 1,
                                  transcription.stage_rows())),
      before_(deviations_) {}

void Tube::forget() {
  pressures_.forget();
  loop_.forget();
  deviations_.row(steady_from_ = 0).setZero();
  stages_ = 1;
}

const StepNoise& Tube::noise(int i) {
  return noise_.at(plan_->plant, plan_->front + std::min(i, plan_->chain.length() - 1),
                   transcription_->problem().first_known_step(plan_->front));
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
  loop_.pass_back(plan.chain, pressures_.weights());
  loop_.propagate(plan.chain, stages, *this);
  effort_ = (effort_ + (stages - stages_) * last_effort_) / stages;
  if (!(effort_ < kLargestDeviation)) effort_ = kLargestDeviation;
}

void Tube::find_deviations(const PlannedRows& plan, double tolerance) {
  loop_.settle(plan.chain, pressures_.weights(), kTube.most_riccati_steps,
               loop_.is_warm() ? tolerance : kTube.settled);
  propagate(plan, transcription_->tube_length(plan.front));
  pressures_.take_deviations(plan, deviations_.topRows(stages_), effort_);
  steady_from_ = stages_ - 1;
  while (!varies_ && steady_from_ > 0 &&
         (deviations_.row(steady_from_ - 1).array() >=
          (1 - kTube.stale_back_off) * deviations_.row(stages_ - 1).array())
             .all())
    --steady_from_;
}

double Tube::fit(const PlannedRows& plan, Budget& budget, bool is_running) {
  const int stages = transcription_->tube_length(plan.front), was_steady = stages_ - 1;
  before_.topRows(was_steady + 1) = deviations_.topRows(was_steady + 1);

  // In a running loop, the next look goes on from here.
  const int most = is_running ? 1 : kTube.most_iterations;
  for (int iteration = 0; iteration < most; ++iteration) {
    if (pressures_.find_wanted_weights() < kTube.accuracy && iteration > 0) break;
    if (iteration > 0 && budget.is_limited()) {
      if (!budget.allows({Piece::kTubeRound}, stages)) break;
      budget.spend();
    }
    const Budget::Timer timer(budget, Piece::kTubeRound, stages);
    pressures_.step_weights(iteration == 0);
    find_deviations(plan, is_running ? kTube.settled_again : kTube.settled);
  }
  double change = 0;  // against the plan's gap, as a back-off that it is far from changes nothing
  Chain& chain = plan.chain;
  for (int i = 0; i < chain.length(); ++i) {
    for (int index = 0; index < std::min<int>(chain.row_count(i), deviations_.cols()); ++index) {
      const Row& row = plan.rows[chain.index(i, index)];
      const double least = plan.responses[chain.index(i, index)].deviation;
      const double now = std::max(deviation(i, index), least),
                   was = std::max(before_(std::min(i, was_steady), index), least);
      const double gap = -row.limit.excess(chain.site(i, index).mean) / pressures_.margin_of(index);
      if (row.is_hard() && now != was && pressures_.margin_of(index) > 0)
        change = std::max(
            change, std::abs(now - was) / std::max({now, was, gap, std::sqrt(row.unit_variance)}));
    }
  }
  return change;
}

void Tube::follow(const PlannedRows& plan) {
  if (!varies_ || !is_fitted()) return;
  const int fitted_stages = stages_;
  if (!loop_.is_settled(plan.chain, pressures_.weights(), kTube.stale_riccati))
    loop_.settle(plan.chain, pressures_.weights(), kTube.following_riccati_steps,
                 kTube.stale_riccati);
  propagate(plan, plan.chain.length());
  stages_ = std::max(stages_, fitted_stages);
}

void Tube::inherit(const Tube& other, double rescale) {
  if (transcription_->has_tube()) pressures_.inherit(other.pressures_, rescale);
}

RowMatrix Tube::predict_covariances(const PlannedRows& plan) const {
  Chain chain = plan.chain;
  // The plan's sites stand for the feedback against the noise that it plans with, and the weights
  // for the rest. An actuator on its bound still has its reserve.
  for (int i = 0; i < chain.length() && is_fitted(); ++i) {
    for (int index = 0; index < chain.row_count(i); ++index) {
      const double weight =
          index < pressures_.weights().rows.size() ? pressures_.weights().rows[index] : 0;
      double& precision = chain.site(i, index).precision;
      if (plan.rows[chain.index(i, index)].rank >= kActuatorRank)
        precision = std::min(precision, weight);
      precision += pressures_.unplanned_share() * (weight - precision);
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
  pressures_.archive(archive);
  archive(deviations_, stages_, steady_from_);
}

}  // namespace pathep
