// Path-integral control by Expectation Propagation.
#pragma once

#include <memory>
#include <optional>

#include "controller/controller.hpp"
#include "modes/modes.hpp"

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
  MarginKept find_margin_kept() override { return in_use().sqp(0).margin_kept(); }
  void forget() override { modes_.forget(), further_.reset(); }
  void adopt(const std::shared_ptr<const Problem>& problem) override;
  void archive_solver(Archive& archive) override;

  std::shared_ptr<const Transcription> longer();
  bool looks_further_at(Step step) const;
  Modes& in_use() { return further_ ? *further_ : modes_; }

  EpOptions options_;
  std::shared_ptr<const Transcription> transcription_;
  Modes modes_;
  // Once the horizon has proved too short, a longer one takes over for as many steps as it has.
  std::shared_ptr<const Transcription> longer_;
  std::optional<Modes> further_;
  Step further_since_ = 0;
};

}  // namespace pathep
