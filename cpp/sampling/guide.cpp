#include "sampling/guide.hpp"

#include <utility>

namespace pathep::sampling {
namespace {

constexpr int kMostSweeps = 2000;

}  // namespace

Guide::Guide(std::shared_ptr<const Formulation> formulation) : planner_(std::move(formulation)) {}

std::vector<Guide::Mode> Guide::solve(const Situation& situation, const Accuracy& accuracy) {
  int budget = kMostSweeps;
  planner_.solve(situation, accuracy, budget);
  Window& window = planner_.window();
  window.chain().propagate_means(window.start());
  return {{&window, 1}};
}

}  // namespace pathep::sampling
