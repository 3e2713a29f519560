#include "sampling/guide.hpp"

#include <utility>

namespace pathep::sampling {
namespace {

constexpr int kMostSweeps = 2000;

}  // namespace

std::shared_ptr<const Formulation> formulate_paths(std::shared_ptr<const Model> model,
                                                   double margin) {
  return std::make_shared<const Formulation>(std::move(model), margin, 0, 1.0);
}

Guide::Guide(std::shared_ptr<const Formulation> formulation) : planner_(std::move(formulation)) {}

std::vector<Guide::Mode> Guide::solve(const Situation& situation, const Accuracy& accuracy) {
  int budget = kMostSweeps;
  outcome_ = planner_.solve(situation, accuracy, budget);
  Window& window = planner_.window();
  window.chain().propagate_means(window.start());
  return {{&window, 1}};
}

}  // namespace pathep::sampling
