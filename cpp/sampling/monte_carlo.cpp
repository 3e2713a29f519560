#include "sampling/monte_carlo.hpp"

#include <algorithm>
#include <utility>

#include "sampling/course_writer.hpp"

namespace pathep {

using sampling::Estimate;
using sampling::Guide;

namespace {

Plan sampled_plan(const Formulation& formulation, const Situation& situation,
                  const Estimate& result) {
  const Model& model = formulation.model();
  const Prior& prior = formulation.prior();
  const int n = model.states, m = model.controls;
  const Eigen::Index legs = result.means.rows();
  Plan plan;
  plan.mean.resize(legs + 1, n);
  plan.mean << situation.state.transpose(), result.means.leftCols(n);
  plan.covariances.setZero(legs + 1, n * n);
  plan.covariances.bottomRows(legs) = result.covariances;
  plan.controls.resize(legs, m);
  for (Eigen::Index i = 0; i < legs; ++i) {
    auto control = plan.controls.row(i).transpose();
    prior.neutral(model, situation.step + i, control);
    if (i == 0) {  // to the bit what control() gives
      control += result.control;
    } else {
      control += prior.spread()
                     .matrix(situation.step + i)
                     .lazyProduct(result.means.row(i).tail(m).transpose());
    }
  }
  return plan;
}

}  // namespace

MonteCarlo::MonteCarlo(std::shared_ptr<const Model> model, const MonteCarloOptions& options)
    : Controller(model),
      options_(options),
      key_(Stream(options.seed, Purpose::kSampler).key()),
      formulation_(sampling::formulate_paths(std::move(model), options.margin)),
      walls_(*formulation_),
      guide_(guide_if_needed(formulation_)),
      archipelago_(options.threads) {}

std::unique_ptr<Controller> MonteCarlo::clone() const {
  return std::make_unique<MonteCarlo>(*this);
}

void MonteCarlo::begin_episode(std::uint64_t seed, std::uint32_t episode) {
  constexpr std::uint64_t kOdd = 0x9E3779B97F4A7C15;  // keeps small pairs of seeds apart
  const std::uint64_t own = options_.seed_is_given ? options_.seed * kOdd : 0;
  key_ = Stream(seed + own, Purpose::kSampler, episode).key();
}

std::optional<Guide> MonteCarlo::guide_if_needed(
    const std::shared_ptr<const Formulation>& formulation) const {
  if (!options_.guided && !Walls::need_plan(*formulation)) return std::nullopt;
  return Guide(formulation);
}

Estimate MonteCarlo::sample(const Situation& situation, std::optional<Guide>& guide,
                            bool with_margins, bool for_plan) {
  std::vector<sampling::Proposal> proposals;
  if (guide && options_.guided) proposals = guide->proposals(options_.samples);
  walls_.look_from(situation, with_margins, guide ? &guide->leader() : nullptr);
  std::vector<sampling::Voyage> voyages;
  for (int own = 0; own < std::max<int>(proposals.size(), 1); ++own) {
    voyages.push_back({sampling::write_course(*formulation_, situation, walls_, proposals, own),
                       proposals.empty() ? options_.samples : proposals[own].samples});
  }
  return archipelago_.run(voyages, {key_, static_cast<std::uint32_t>(situation.step)}, for_plan);
}

// Paths with less margin, or none, would hardly push back from inside a margin. So if none keeps
// the margins, the controls are EP's, which gives up only as much of them as it must.
MonteCarlo::Answer MonteCarlo::answer(const Situation& situation, std::optional<Guide>& guide,
                                      bool for_plan) {
  if (guide) guide->solve(situation, for_plan ? kConverged : kRealTime);
  Estimate estimate = sample(situation, guide, true, for_plan);
  Guide* stand_in = nullptr;
  if (!estimate.survived()) {
    if (options_.margin > 0 && model().limits_states()) {
      std::optional<Guide> unhindered;  // these paths need a guide that has no margins either
      if (options_.guided) {
        unhindered.emplace(sampling::formulate_paths({formulation_, &formulation_->model()}, 0))
            .solve(situation, kConverged);
      }
      estimate = sample(situation, unhindered ? unhindered : guide, false, for_plan);
    }
    if (!guide) guide.emplace(formulation_).solve(situation, kConverged);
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

Outcome MonteCarlo::decide(const Situation& situation, Vector& control) {
  std::optional<Guide> temporary;
  const auto [result, outcome, stand_in] = answer(situation, guide_ ? guide_ : temporary, false);
  if (stand_in != nullptr) {
    stand_in->first_control(control);
  } else {
    formulation_->prior().neutral(model(), situation.step, control);
    control += result.control;
  }
  return outcome;
}

Plan MonteCarlo::make_plan(const Situation& situation) {
  std::optional<Guide> guide = guide_if_needed(formulation_);
  const auto [result, outcome, stand_in] = answer(situation, guide, true);
  Plan plan =
      stand_in != nullptr ? stand_in->bare_plan() : sampled_plan(*formulation_, situation, result);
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

void MonteCarlo::adopt(const std::shared_ptr<const Model>& model) {
  auto formulation = sampling::formulate_paths(model, options_.margin);
  Walls walls(*formulation);
  std::optional<Guide> guide = guide_if_needed(formulation);
  if (guide && guide_) guide->inherit(*guide_);
  guide_ = std::move(guide);
  walls_ = std::move(walls);
  formulation_ = std::move(formulation);
}

void MonteCarlo::archive_solver(Archive& archive) {
  if (guide_) guide_->archive(archive);
}

}  // namespace pathep
