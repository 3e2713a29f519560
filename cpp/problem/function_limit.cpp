#include "problem/function_limit.hpp"

#include <utility>

#include "sqp/lineariser.hpp"

namespace pathep {
namespace {

class FunctionLimit final : public Constraint {
 public:
  FunctionLimit(int index, FunctionPtr function, IntervalSeries limits)
      : Constraint(index, function->outputs()),
        function_(std::move(function)),
        limits_(std::move(limits)) {}

  const Function& function() const { return *function_; }
  bool calls_interpreter() const override { return function_->calls_interpreter(); }
  bool involves_control() const override { return true; }
  Interval limit(Step step, int row) const override { return limits_.at(step, row); }
  void values(const Moves& moves, Eigen::Ref<Matrix> out) const override {
    function_->evaluate(moves.steps, moves.to, moves.controls, out);
  }
  std::unique_ptr<Lineariser> make_lineariser(int first_row) const override;

 private:
  FunctionPtr function_;
  IntervalSeries limits_;
};

class FunctionLimitLineariser final : public CopyableLineariser<FunctionLimitLineariser> {
 public:
  FunctionLimitLineariser(const FunctionLimit& limit, int first_row)
      : limit_(&limit), first_row_(first_row) {}

  Change refit(LinearisedQp& qp, const Refit& refit) override {
    const Moves moves = refit.nominal.moves();
    const Eigen::Index inputs = moves.to.cols() + moves.controls.cols();
    limit_->function().linearise(moves.steps, moves.to, moves.controls, false, linearisation_);
    Change change;
    for (int i = 0; i < moves.to.rows(); ++i) {
      for (int row = 0; row < limit_->rows(); ++row) {
        const Eigen::Map<const Vector> jacobian(&linearisation_.jacobian(i, row * inputs), inputs);
        change.altered |=
            qp.write_row(i, first_row_ + row, refit.nominal, linearisation_.values(i, row),
                         jacobian, limit_->limit(moves.steps[i], row));
      }
    }
    return change;
  }

 private:
  const FunctionLimit* limit_;
  int first_row_;
  Linearisation linearisation_;
};

std::unique_ptr<Lineariser> FunctionLimit::make_lineariser(int first_row) const {
  return std::make_unique<FunctionLimitLineariser>(*this, first_row);
}

}  // namespace

std::shared_ptr<const Constraint> function_limit(int index, FunctionPtr function,
                                                 IntervalSeries limits) {
  return std::make_shared<FunctionLimit>(index, std::move(function), std::move(limits));
}

}  // namespace pathep
