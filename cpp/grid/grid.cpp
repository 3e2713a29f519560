#include "grid/grid.hpp"

#include <list>
#include <mutex>
#include <optional>
#include <utility>

namespace pathep {
namespace {

constexpr std::size_t kValueTablesKept = 2;

}  // namespace

struct Grid::Cache {
  struct Entry {
    Anchor anchor;
    std::shared_ptr<grid::ValueTables> value_tables;
  };

  // The set of tables for this anchor; `fresh`, if not null, becomes it unless there is one.
  std::shared_ptr<grid::ValueTables> find(const Anchor& anchor,
                                          std::shared_ptr<grid::ValueTables> fresh) {
    const std::lock_guard<std::mutex> lock(mutex);
    for (auto entry = entries.begin(); entry != entries.end(); ++entry) {
      if (entry->anchor.step != anchor.step || entry->anchor.state != anchor.state) continue;
      entries.splice(entries.begin(), entries, entry);
      return entry->value_tables;
    }
    if (!fresh) return nullptr;
    // It goes last, so that an episode's detour does not push out the set of tables that all
    // episodes use.
    if (entries.size() == kValueTablesKept) entries.pop_back();
    entries.push_back({anchor, fresh});
    return fresh;
  }

  std::mutex mutex;
  std::list<Entry> entries;
};

Grid::Grid(const std::shared_ptr<const Problem>& problem, double margin, int nodes)
    : Controller(problem), margin_(margin), nodes_(nodes) {
  adopt(problem);
}

void Grid::adopt(const std::shared_ptr<const Problem>& problem) {
  Problem planned = *problem;
  planned.rate_limits = {};
  transcription_ = smc::transcribe_paths(std::make_shared<Problem>(std::move(planned)), margin_);
  cache_ = std::make_shared<Cache>();
  forget();
}

void Grid::forget() {
  anchor_ = {};
  value_tables_ = nullptr;
}

void Grid::archive_solver(Archive& archive) {
  archive(anchor_.step, anchor_.state);
  if (archive.restoring()) value_tables_ = nullptr;
}

smc::Guide Grid::ask_ep(const Anchor& anchor) const {
  smc::Guide guide(transcription_);
  guide.solve({anchor.step, anchor.state, Vector::Zero(problem().controls), false},
              Effort::kConverged);
  return guide;
}

// Null if the limits cannot be met.
std::shared_ptr<grid::ValueTables> Grid::value_tables_at(const Anchor& anchor) const {
  if (auto known = cache_->find(anchor, nullptr)) return known;
  smc::Guide guide = ask_ep(anchor);
  const Plan guess = guide.plan();
  if (guess.outcome.status == Status::kInfeasible && !problem().end_function) return nullptr;
  return cache_->find(anchor, std::make_shared<grid::ValueTables>(
                                  transcription_, nodes_, anchor.step, guess, guide.incumbent()));
}

Plan Grid::solve(const InitialCondition& initial, grid::ValueTables* value_tables,
                 bool whole) const {
  const auto integrate = [&](bool with_margins) -> std::optional<Plan> {
    if (value_tables == nullptr) return {};
    Plan plan = value_tables->plan(initial.step, initial.state, with_margins, whole);
    if (plan.outcome.status != Status::kOk || !(plan.log_evidence > -kInfinity)) return {};
    return plan;
  };
  if (std::optional<Plan> plan = integrate(true)) return *std::move(plan);

  // EP gives up only as much of the margins, and then of the limits, as it must.
  Plan plan = ask_ep({initial.step, initial.state}).bare_plan();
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

Outcome Grid::decide(const InitialCondition& initial, Vector& control) {
  if (!value_tables_ && anchor_.step >= 0)
    value_tables_ = value_tables_at(anchor_);  // after unpickling
  if (!value_tables_ || !value_tables_->serves(initial.step, initial.state)) {
    const Anchor anchor{initial.step, initial.state};
    value_tables_ = value_tables_at(anchor);
    anchor_ = value_tables_ ? anchor : Anchor{};
  }
  const Plan plan = solve(initial, value_tables_.get(), false);
  control = plan.controls.row(0);
  return plan.outcome;
}

Plan Grid::make_plan(const InitialCondition& initial) {
  const Anchor anchor{initial.step, initial.state};
  Plan plan = solve(initial, value_tables_at(anchor).get(), true);
  plan.closed_loop_covariances = ask_ep(anchor).incumbent().predict_covariances();
  return plan;
}

}  // namespace pathep
