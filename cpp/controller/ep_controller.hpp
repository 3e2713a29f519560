// Path-integral control by Expectation Propagation.
#pragma once

#include <memory>

#include "controller/controller.hpp"
#include "controller/horizons.hpp"

namespace pathep {

struct EpOptions {
  Margins margins;
  Step horizon = 0;    // 0 plans to the end
  int max_sweeps = 0;  // in one call of control(); 0 sets no cap of the user's
};

class EpController final : public Controller {
 public:
  EpController(std::shared_ptr<const Problem> problem, const EpOptions& options);

  std::unique_ptr<Controller> clone() const override;
  bool is_brief() const override;
  bool has_gains() const override { return true; }
  double temperature() const override { return transcription_->passive().temperature(); }

 private:
  Outcome decide(const InitialCondition& initial, Vector& control) override;
  Plan make_plan(const InitialCondition& initial) override;
  MarginKept find_margin_kept() override { return horizons_.in_use().sqp(0).margin_kept(); }
  void forget() override { horizons_.forget(); }
  void adopt(const std::shared_ptr<const Problem>& problem) override;
  void archive_solver(Archive& archive) override { horizons_.archive(archive); }

  EpOptions options_;
  std::shared_ptr<const Transcription> transcription_;
  Horizons horizons_;
};

}  // namespace pathep
