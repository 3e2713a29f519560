#include "sampling/monte_carlo.hpp"

#include <algorithm>
#include <utility>

#include "sampling/course_writer.hpp"

namespace pathep {

using sampling::Estimate;
using sampling::Guide;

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

Estimate MonteCarlo::estimate(const Situation& situation, std::optional<Guide>& guide,
                              bool for_plan) {
  if (guide) guide->solve(situation, for_plan ? kConverged : kRealTime);
  std::vector<sampling::Proposal> proposals;
  if (guide && options_.guided) proposals = guide->proposals(options_.samples);
  const sampling::Source source{key_, static_cast<std::uint32_t>(situation.step)};
  Estimate result;
  for (const double share : kMarginShares) {
    walls_.look_from(situation, share, guide ? &guide->leader() : nullptr);
    std::vector<sampling::Voyage> voyages;
    for (int own = 0; own < std::max<int>(proposals.size(), 1); ++own) {
      voyages.push_back({sampling::write_course(*formulation_, situation, walls_, proposals, own),
                         proposals.empty() ? options_.samples : proposals[own].samples});
    }
    result = archipelago_.run(voyages, source, for_plan);
    if (result.survived()) return result;
    if (options_.margin == 0 || !model().limits_states()) break;
  }
  if (!guide) guide.emplace(formulation_).solve(situation, kConverged);
  return result;
}

Outcome MonteCarlo::decide(const Situation& situation, Vector& control) {
  std::optional<Guide> stand_in;
  std::optional<Guide>& guide = guide_ ? guide_ : stand_in;
  const Estimate result = estimate(situation, guide, false);
  if (!result.survived()) {
    if (guide) guide->first_control(control);
    return {Status::kNoSurvivors, result.extinction};
  }
  formulation_->prior().neutral(model(), situation.step, control);
  control += result.control;
  return {};
}

Plan MonteCarlo::make_plan(const Situation& situation) {
  std::optional<Guide> guide = guide_if_needed(formulation_);
  const Estimate result = estimate(situation, guide, true);
  Plan plan;
  if (result.survived()) {
    const Prior& prior = formulation_->prior();
    const int n = model().states, m = model().controls;
    const Eigen::Index legs = result.means.rows();
    plan.mean.resize(legs + 1, n);
    plan.mean << situation.state.transpose(), result.means.leftCols(n);
    plan.covariances.setZero(legs + 1, n * n);
    plan.covariances.bottomRows(legs) = result.covariances;
    plan.controls.resize(legs, m);
    for (Eigen::Index i = 0; i < legs; ++i) {
      auto control = plan.controls.row(i).transpose();
      prior.neutral(model(), situation.step + i, control);
      if (i == 0) {  // to the bit what control() gives
        control += result.control;
      } else {
        control += prior.spread()
                       .matrix(situation.step + i)
                       .lazyProduct(result.means.row(i).tail(m).transpose());
      }
    }
  } else if (guide) {
    plan = guide->plan();
    plan.gains.resize(0, 0);
    plan.modes.clear();
    plan.weight = 1;
    plan.outcome = {Status::kNoSurvivors, result.extinction};
  }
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
