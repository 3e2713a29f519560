#include "sampling/guide.hpp"

#include <utility>

namespace pathep::sampling {
namespace {

constexpr int kMostSweeps = 2000;
// EP's weights are rough, so a mode is sampled unless it is far lighter than this,
constexpr double kLightestMode = 1e-5;
constexpr double kExtraShare = 0.05;  // and with this much more than its weight.
constexpr double kUndecidedShare = 0.25;
constexpr int kFewestPerMode = 16;

}  // namespace

std::shared_ptr<const Formulation> formulate_paths(std::shared_ptr<const Model> model,
                                                   double margin) {
  return std::make_shared<const Formulation>(std::move(model), margin, 0, 1.0);
}

Guide::Guide(std::shared_ptr<const Formulation> formulation) : modes_(std::move(formulation)) {}

void Guide::solve(const Situation& situation, const Accuracy& accuracy) {
  int budget = kMostSweeps;
  modes_.solve(situation, accuracy, budget);
  if (modes_.size() > 1 && !accuracy.whole_chain)
    modes_.bring_up_rivals(situation, accuracy, budget);
}

// The leader's chain without the sites of the end cost and of the limits that are not linear.
Chain& Guide::make_undecided() {
  const Formulation& formulation = leader().formulation();
  undecided_ = leader().chain();
  Chain& chain = *undecided_;
  for (int i = 0; i < chain.length(); ++i) chain.set_row_count(i, formulation.limits().size());
  formulation.write_end(chain, formulation.model().steps);
  return chain;
}

std::vector<Proposal> Guide::proposals(int samples) {
  const Vector weights = modes_.weights();
  std::vector<std::pair<Chain*, double>> shares;
  double total = 0;
  const auto offer = [&](Chain& chain, double share) {
    chain.propagate_means(leader().start());
    const bool sound = chain.mean(chain.length() - 1).allFinite();
    if (!shares.empty() && !(sound && share * samples >= kFewestPerMode * (total + share))) return;
    shares.emplace_back(&chain, share);
    total += share;
  };
  for (int mode = 0; mode < modes_.size(); ++mode) {
    if (mode > 0 && weights[mode] < kLightestMode) continue;
    offer(modes_.planner(mode).window().chain(), weights[mode] + kExtraShare);
  }
  const Model& model = leader().formulation().model();
  if (model.end_function || !model.constraints.empty()) offer(make_undecided(), kUndecidedShare);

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

}  // namespace pathep::sampling
