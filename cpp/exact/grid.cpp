#include "exact/grid.hpp"

#include <list>
#include <mutex>
#include <optional>
#include <utility>

namespace pathep {
namespace {

constexpr std::size_t kAtlasesKept = 2;

}  // namespace

struct Grid::Library {
  struct Entry {
    Anchor anchor;
    std::shared_ptr<exact::Atlas> atlas;
  };

  // The atlas for this anchor; `fresh`, if not null, becomes it unless there is one.
  std::shared_ptr<exact::Atlas> find(const Anchor& anchor, std::shared_ptr<exact::Atlas> fresh) {
    const std::lock_guard<std::mutex> lock(mutex);
    for (auto entry = entries.begin(); entry != entries.end(); ++entry) {
      if (entry->anchor.step != anchor.step || entry->anchor.state != anchor.state) continue;
      entries.splice(entries.begin(), entries, entry);
      return entry->atlas;
    }
    if (!fresh) return nullptr;
    // It goes last, so that an episode's detour does not push out the atlas that all episodes use.
    if (entries.size() == kAtlasesKept) entries.pop_back();
    entries.push_back({anchor, fresh});
    return fresh;
  }

  std::mutex mutex;
  std::list<Entry> entries;
};

Grid::Grid(const std::shared_ptr<const Model>& model, double margin, int nodes)
    : Controller(model), margin_(margin), nodes_(nodes) {
  adopt(model);
}

void Grid::adopt(const std::shared_ptr<const Model>& model) {
  Model planned = *model;
  planned.rate_limits = {};
  formulation_ = sampling::formulate_paths(std::make_shared<Model>(std::move(planned)), margin_);
  library_ = std::make_shared<Library>();
  forget();
}

void Grid::forget() {
  anchor_ = {};
  atlas_ = nullptr;
}

void Grid::archive_solver(Archive& archive) {
  archive(anchor_.step, anchor_.state);
  if (archive.restoring()) atlas_ = nullptr;
}

sampling::Guide Grid::ask_ep(const Anchor& anchor) const {
  sampling::Guide guide(formulation_);
  guide.solve({anchor.step, anchor.state, Vector::Zero(model().controls), false}, kConverged);
  return guide;
}

// Null if the limits cannot be met.
std::shared_ptr<exact::Atlas> Grid::atlas_at(const Anchor& anchor) const {
  if (auto known = library_->find(anchor, nullptr)) return known;
  const Plan guess = ask_ep(anchor).plan();
  if (guess.outcome.status == Status::kInfeasible && !model().end_function) return nullptr;
  return library_->find(anchor,
                        std::make_shared<exact::Atlas>(formulation_, nodes_, anchor.step, guess));
}

Plan Grid::solve(const Situation& situation, exact::Atlas* atlas, bool whole) const {
  const auto integrate = [&](bool with_margins) -> std::optional<Plan> {
    if (atlas == nullptr) return {};
    Plan plan = atlas->plan(situation.step, situation.state, with_margins, whole);
    if (plan.outcome.status != Status::kOk || !(plan.log_evidence > -kInfinity)) return {};
    return plan;
  };
  if (std::optional<Plan> plan = integrate(true)) return *std::move(plan);

  // EP gives up only as much of the margins, and then of the limits, as it must.
  Plan plan = ask_ep({situation.step, situation.state}).bare_plan();
  if (std::optional<Plan> within_limits = margin_ > 0 ? integrate(false) : std::nullopt) {
    if (plan.outcome.status != Status::kOk) return *std::move(within_limits);
    plan.log_evidence = within_limits->log_evidence;
  } else if (plan.outcome.status == Status::kInfeasible) {
    plan.log_evidence = -kInfinity;
  } else {  // the way through is too narrow for the grid
    plan.outcome.status = Status::kNotConverged;
  }
  return plan;
}

Outcome Grid::decide(const Situation& situation, Vector& control) {
  if (!atlas_ && anchor_.step >= 0) atlas_ = atlas_at(anchor_);  // after unpickling
  if (!atlas_ || !atlas_->serves(situation.step, situation.state)) {
    const Anchor anchor{situation.step, situation.state};
    atlas_ = atlas_at(anchor);
    anchor_ = atlas_ ? anchor : Anchor{};
  }
  const Plan plan = solve(situation, atlas_.get(), false);
  control = plan.controls.row(0);
  return plan.outcome;
}

Plan Grid::make_plan(const Situation& situation) {
  return solve(situation, atlas_at({situation.step, situation.state}).get(), true);
}

}  // namespace pathep
