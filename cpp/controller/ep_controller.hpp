// Path-integral control by Expectation Propagation.
#pragma once

#include <memory>

#include "controller/controller.hpp"
#include "controller/horizons.hpp"

namespace pathep {

struct EpOptions {
  Margins margins;
  Step horizon = 0;  // 0 plans to the end
  // For one call of control(); 0 sets no limit.
  int max_sweeps = 0;
  double deadline = 0;  // seconds
};

class EpController final : public Controller {
 public:
  EpController(std::shared_ptr<const Problem> problem, const EpOptions& options);

  std::unique_ptr<Controller> clone() const override;
  std::unique_ptr<Controller> clone_in_thread() const override;
  void reserve(Step steps) override { horizons_.reserve(steps); }
  bool is_brief() const override;
  bool is_limited() const override { return options_.max_sweeps > 0 || options_.deadline > 0; }
  bool has_gains() const override { return true; }
  double temperature() const override { return transcription_->passive().temperature(); }

  // The window of the last call.
  HorizonQp& window() { return horizons_.in_use().chain().sqp(0).qp(); }

 private:
  Outcome decide(const InitialCondition& initial, Vector& control) override;
  Outcome warm_up(const InitialCondition& initial) override;
  Plan make_plan(const InitialCondition& initial) override;
  MarginKept find_margin_kept() override { return horizons_.in_use().margin_kept(); }
  void forget() override { horizons_.forget(); }
  void adopt(const std::shared_ptr<const Problem>& problem) override;
  void archive_solver(Archive& archive) override { horizons_.archive(archive), archive(budget_); }

  EpOptions options_;
  std::shared_ptr<const Transcription> transcription_;
  Horizons horizons_;
  Budget budget_;
};

}  // namespace pathep
