#include "smc/guide.hpp"

#include <utility>

#include "base/settings.hpp"
#include "modes/terminal/tilted_density.hpp"

namespace pathep::smc {

std::shared_ptr<const Transcription> transcribe_paths(std::shared_ptr<const Problem> problem,
                                                      double margin) {
  return std::make_shared<const Transcription>(std::move(problem), Margins{margin, margin}, 0,
                                               ControlLimitsBind::kEachPath);
}

namespace {

// EP cannot take an end cost on many states, and then guides the paths without it.
std::shared_ptr<const Transcription> for_ep(std::shared_ptr<const Transcription> transcription) {
  const Problem& problem = transcription->problem();
  if (!problem.end_function || problem.end_states.size() <= kMostEndStates) return transcription;
  auto without = std::make_shared<Problem>(problem);
  without->end_function = nullptr;
  return transcribe_paths(std::move(without), transcription->margins().of_states);
}

}  // namespace

Guide::Guide(std::shared_ptr<const Transcription> transcription)
    : modes_(for_ep(std::move(transcription))) {}

void Guide::solve(const InitialCondition& initial, Effort effort) {
  Budget budget;
  status_ = modes_.solve(initial, effort, budget).status;
  if (modes_.size() > 1 && effort == Effort::kRealTime)
    modes_.solve_candidates(initial, effort, budget);
}

Plan Guide::bare_plan() {
  Plan plan = modes_.plan();
  plan.gains.resize(0, 0);
  plan.modes.clear();
  plan.weight = 1;
  return plan;
}

// A site narrows its row on both sides, and a wall on one side only. Unless the draws are truncated
// in its place, the rare paths far from the wall get huge weights. So those sites are made blunter,
// with the same force at the mean.
Chain& Guide::widened(Chain& chain) {
  const Transcription& transcription = incumbent().transcription();
  if (transcription.problem().constraints.empty()) return chain;
  Chain& copy = copies_.emplace_back(chain);
  copy.propagate_means(incumbent().start());
  for (int i = 0; i < copy.length(); ++i) {
    for (int row = transcription.limits().size(); row < copy.row_count(i); ++row) {
      Site& site = copy.site(i, row);
      site.shift -= (1 - kSettings.sampler.kept_precision) * site.precision * site.mean;
      site.precision *= kSettings.sampler.kept_precision;
    }
  }
  copy.touch(copy.length() - 1);
  return copy;
}

// The incumbent's chain without the sites of the end cost and of the limits that are not linear.
Chain& Guide::make_undecided() {
  const Transcription& transcription = incumbent().transcription();
  Chain& chain = copies_.emplace_back(incumbent().chain());
  for (int i = 0; i < chain.length(); ++i) chain.set_row_count(i, transcription.limits().size());
  incumbent().write_end(chain);
  return chain;
}

std::vector<Proposal> Guide::proposals(int samples) {
  copies_.clear();
  const Vector weights = modes_.weights();
  std::vector<std::pair<Chain*, double>> shares;
  double total = 0;
  const auto offer = [&](Chain& chain, double share) {
    chain.propagate_means(incumbent().start());
    const bool sound = chain.mean(chain.length() - 1).allFinite();
    if (!shares.empty() &&
        !(sound && share * samples >= kSettings.sampler.fewest_per_mode * (total + share)))
      return;
    shares.emplace_back(&chain, share);
    total += share;
  };
  for (int mode = 0; mode < modes_.size(); ++mode) {
    if (mode > 0 && weights[mode] < kSettings.sampler.lightest_mode) continue;
    offer(widened(modes_.sqp(mode).qp().chain()), weights[mode] + kSettings.sampler.extra_share);
  }
  const Problem& problem = incumbent().transcription().problem();
  if (problem.end_function || !problem.constraints.empty())
    offer(make_undecided(), kSettings.sampler.undecided_share);

  std::vector<Proposal> all;
  int left = samples;
  for (const auto& [chain, share] : shares) {
    const bool last = all.size() + 1 == shares.size();
    const int own = last ? left : static_cast<int>(share / total * samples);
    if (own > 0) all.push_back({chain, own});
    left -= own;
  }
  return all;
}

}  // namespace pathep::smc
