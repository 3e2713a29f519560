#include "smc/monte_carlo.hpp"

#include <algorithm>
#include <utility>

#include "smc/program_writer.hpp"

namespace pathep {

using smc::Estimate;
using smc::Guide;

namespace {

Plan sampled_plan(const Transcription& transcription, const InitialCondition& initial,
                  const Estimate& result) {
  const Problem& problem = transcription.problem();
  const PassiveDynamics& passive = transcription.passive();
  const int n = problem.states, m = problem.controls;
  const Eigen::Index stages = result.means.rows();
  Plan plan;
  plan.mean.resize(stages + 1, n);
  plan.mean << initial.state.transpose(), result.means.leftCols(n);
  plan.covariances.setZero(stages + 1, n * n);
  plan.covariances.bottomRows(stages) = result.covariances;
  plan.controls.resize(stages, m);
  for (Eigen::Index i = 0; i < stages; ++i) {
    auto control = plan.controls.row(i).transpose();
    passive.cheapest(problem, initial.step + i, control);
    if (i == 0) {  // to the bit what control() gives
      control += result.control;
    } else {
      control += passive.spread()
                     .matrix(initial.step + i)
                     .lazyProduct(result.means.row(i).tail(m).transpose());
    }
  }
  return plan;
}

}  // namespace

MonteCarlo::MonteCarlo(std::shared_ptr<const Problem> problem, const MonteCarloOptions& options)
    : Controller(problem),
      options_(options),
      key_(Stream(options.seed, Purpose::kSampler).key()),
      transcription_(smc::transcribe_paths(std::move(problem), options.margin)),
      limits_(*transcription_),
      guide_(guide_if_needed(transcription_)),
      island_filter_(options.threads) {}

std::unique_ptr<Controller> MonteCarlo::clone() const {
  return std::make_unique<MonteCarlo>(*this);
}

void MonteCarlo::begin_episode(std::uint64_t seed, std::uint32_t episode) {
  constexpr std::uint64_t kOdd = 0x9E3779B97F4A7C15;  // keeps small pairs of seeds apart
  const std::uint64_t own = options_.seed_is_given ? options_.seed * kOdd : 0;
  key_ = Stream(seed + own, Purpose::kSampler, episode).key();
}

std::optional<Guide> MonteCarlo::guide_if_needed(
    const std::shared_ptr<const Transcription>& transcription) const {
  if (!options_.guided && !TightenedLimits::need_plan(*transcription)) return std::nullopt;
  return Guide(transcription);
}

Estimate MonteCarlo::sample(const InitialCondition& initial, std::optional<Guide>& guide,
                            bool with_margins, bool for_plan) {
  std::vector<smc::Proposal> proposals;
  if (guide && options_.guided) proposals = guide->proposals(options_.samples);
  if (guide) limits_.take_margins(guide->incumbent());
  limits_.look_from(initial, with_margins);
  std::vector<smc::ProposalBatch> batches;
  for (int own = 0; own < std::max<int>(proposals.size(), 1); ++own) {
    batches.push_back({smc::write_program(*transcription_, initial, limits_, proposals, own),
                       proposals.empty() ? options_.samples : proposals[own].samples});
  }
  return island_filter_.run(batches, {key_, static_cast<std::uint32_t>(initial.step)}, for_plan);
}

// Paths with less margin, or none, would hardly push back from inside a margin. So if none keeps
// the margins, the controls are EP's, which gives up only as much of them as it must.
MonteCarlo::Answer MonteCarlo::answer(const InitialCondition& initial, std::optional<Guide>& guide,
                                      bool for_plan) {
  if (guide) guide->solve(initial, for_plan ? Effort::kConverged : Effort::kRealTime);
  Estimate estimate = sample(initial, guide, true, for_plan);
  Guide* stand_in = nullptr;
  if (!estimate.survived()) {
    if (options_.margin > 0 && problem().limits_states()) {
      std::optional<Guide> unhindered;  // these paths need a guide that has no margins either
      if (options_.guided) {
        unhindered.emplace(smc::transcribe_paths({transcription_, &transcription_->problem()}, 0))
            .solve(initial, Effort::kConverged);
      }
      estimate = sample(initial, unhindered ? unhindered : guide, false, for_plan);
    }
    if (!guide) guide.emplace(transcription_).solve(initial, Effort::kConverged);
    if (!estimate.survived() || guide->status() == Status::kOk) stand_in = &*guide;
  }
  Outcome outcome;
  if (!estimate.survived()) {
    outcome = {Status::kNoSurvivors, estimate.extinction};
  } else if (estimate.degenerate) {
    outcome.status = Status::kNotConverged;
  }
  return {std::move(estimate), outcome, stand_in};
}

Outcome MonteCarlo::decide(const InitialCondition& initial, Vector& control) {
  std::optional<Guide> temporary;
  const auto [result, outcome, stand_in] = answer(initial, guide_ ? guide_ : temporary, false);
  if (stand_in != nullptr) {
    stand_in->first_control(control);
  } else {
    transcription_->passive().cheapest(problem(), initial.step, control);
    control += result.control;
  }
  return outcome;
}

Plan MonteCarlo::make_plan(const InitialCondition& initial) {
  std::optional<Guide> guide = guide_if_needed(transcription_);
  const auto [result, outcome, stand_in] = answer(initial, guide, true);
  Plan plan =
      stand_in != nullptr ? stand_in->bare_plan() : sampled_plan(*transcription_, initial, result);
  if (guide) plan.closed_loop_covariances = guide->incumbent().predict_covariances();
  plan.outcome = outcome;
  plan.log_evidence = result.log_evidence;
  plan.log_evidence_error = result.log_evidence_error;
  plan.control_error = result.control_error;
  plan.effective_samples = result.effective_samples;
  return plan;
}

void MonteCarlo::forget() {
  if (guide_) guide_->forget();
}

void MonteCarlo::adopt(const std::shared_ptr<const Problem>& problem) {
  auto transcription = smc::transcribe_paths(problem, options_.margin);
  TightenedLimits limits(*transcription);
  std::optional<Guide> guide = guide_if_needed(transcription);
  if (guide && guide_) guide->inherit(*guide_);
  guide_ = std::move(guide);
  limits_ = std::move(limits);
  transcription_ = std::move(transcription);
}

void MonteCarlo::archive_solver(Archive& archive) {
  if (guide_) guide_->archive(archive);
}

}  // namespace pathep
