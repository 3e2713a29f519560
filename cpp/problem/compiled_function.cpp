#include "problem/compiled_function.hpp"

#include <array>
#include <cmath>
#include <mutex>
#include <shared_mutex>
#include <sstream>
#include <stdexcept>
#include <utility>

#include "base/threads.hpp"

namespace pathep {
namespace {

using Arguments = std::array<double*, 4>;

class PointwiseFunction : public Function {
 public:
  explicit PointwiseFunction(Signature signature)
      : Function(signature.outputs, signature.angles), signature_(std::move(signature)) {}

  bool calls_interpreter() const final { return false; }

 protected:
  int argument_count() const {
    return 1 + static_cast<int>(signature_.takes_control) +
           static_cast<int>(!signature_.parameters.empty());
  }

  // call(arguments) gets pointers to x, [u], [p] and the result, and returns whether it worked.
  template <class Call>
  void for_each_point(Steps steps, const MatrixView& states, const MatrixView& controls,
                      Eigen::Ref<Matrix> out, Call call) const {
    const Series& parameters = signature_.parameters;
    const Eigen::Index n = states.cols(), m = signature_.takes_control ? controls.cols() : 0;
    // Whole blocks are transposed, so that no call waits on the stores of its own arguments.
    constexpr Eigen::Index kBlock = 64;
    const Eigen::Index most = std::min(kBlock, states.rows());
    RowMatrix inputs(most, n + m + parameters.rows()), results(most, outputs());
    for (Eigen::Index first = 0; first < states.rows(); first += kBlock) {
      const Eigen::Index count = std::min(kBlock, states.rows() - first);
      inputs.topLeftCorner(count, n) = states.middleRows(first, count);
      if (m > 0) inputs.block(0, n, count, m) = controls.middleRows(first, count);
      results.setConstant(std::nan(""));  // so that an output left unwritten is seen
      for (Eigen::Index i = 0; i < count; ++i) {
        Arguments arguments{&inputs(i, 0)};
        int next = 1;
        if (m > 0) arguments[next++] = &inputs(i, n);
        if (!parameters.empty()) {
          inputs.row(i).tail(parameters.rows()) = parameters.vector(steps[first + i]);
          arguments[next++] = &inputs(i, n + m);
        }
        arguments[next] = &results(i, 0);
        if (!call(arguments))
          throw OutsideDomain(signature_.name + " raised or reported a failure");
      }
      out.middleRows(first, count) = results.topRows(count);
      if (first % (64 * kBlock) == 63 * kBlock) checkpoint();
    }
    signature_.check(states, out);
  }

 private:
  Signature signature_;
};

class CFunction final : public PointwiseFunction {
 public:
  CFunction(Signature signature, void* address, bool returns_int, std::shared_ptr<void> owner)
      : PointwiseFunction(std::move(signature)),
        address_(address),
        returns_int_(returns_int),
        owner_(std::move(owner)) {}

  void evaluate(Steps steps, const MatrixView& states, const MatrixView& controls,
                Eigen::Ref<Matrix> out) const override {
    const int count = argument_count();
    for_each_point(steps, states, controls, out, [&](const Arguments& a) {
      return count == 1   ? call(a[0], a[1])
             : count == 2 ? call(a[0], a[1], a[2])
                          : call(a[0], a[1], a[2], a[3]);
    });
  }

 private:
  template <class... Pointers>
  bool call(Pointers... pointers) const {
    if (returns_int_) return reinterpret_cast<int (*)(Pointers...)>(address_)(pointers...) != 0;
    reinterpret_cast<void (*)(Pointers...)>(address_)(pointers...);
    return true;
  }

  void* address_;
  bool returns_int_;
  std::shared_ptr<void> owner_;
};

// CasADi keeps loaded functions in one growing list, which must not move during a call.
std::shared_mutex casadi_list;
std::mutex casadi_memory;

class CasadiFunction final : public PointwiseFunction {
 public:
  CasadiFunction(Signature signature, const CasadiApi& api, int id)
      : PointwiseFunction(std::move(signature)), api_(api), id_(id) {
    const std::shared_lock lock(casadi_list);
    api_.work_id(id_, &inputs_, &results_, &integers_, &reals_);
  }

  void evaluate(Steps steps, const MatrixView& states, const MatrixView& controls,
                Eigen::Ref<Matrix> out) const override {
    const std::shared_lock lock(casadi_list);
    const Memory memory(*this);
    std::vector<const double*> inputs(inputs_);
    std::vector<double*> results(results_);
    std::vector<long long> integers(integers_);
    std::vector<double> reals(reals_);
    const int count = argument_count();
    for_each_point(steps, states, controls, out, [&](const Arguments& arguments) {
      std::copy_n(arguments.begin(), count, inputs.begin());
      results[0] = arguments[count];
      return api_.eval_id(id_, inputs.data(), results.data(), integers.data(), reals.data(),
                          memory.id) == 0;
    });
  }

 private:
  // Each running call needs a memory object of its own.
  struct Memory {
    explicit Memory(const CasadiFunction& function) : owner(function) {
      const std::lock_guard lock(casadi_memory);
      id = owner.api_.checkout_id(owner.id_);
    }
    ~Memory() {
      const std::lock_guard lock(casadi_memory);
      owner.api_.release_id(owner.id_, id);
    }
    const CasadiFunction& owner;
    int id;
  };

  CasadiApi api_;
  int id_;
  long long inputs_ = 0, results_ = 0, integers_ = 0, reals_ = 0;
};

}  // namespace

void Signature::check(const MatrixView& states, const MatrixView& results) const {
  if (std::isfinite(results.sum())) return;
  for (Eigen::Index point = 0; point < results.rows(); ++point) {
    for (const double value : results.row(point)) {
      if (std::isfinite(value) || (may_be_infinite && value == kInfinity)) continue;
      std::ostringstream message;
      message << name << " returned "
              << (std::isnan(value) ? "NaN"
                  : value > 0       ? "inf"
                                    : "-inf")
              << " at x = [";
      for (Eigen::Index i = 0; i < states.cols(); ++i)
        message << (i > 0 ? ", " : "") << states(point, i);
      message << "]; expected " << (may_be_infinite ? "a number or +inf" : "finite values");
      throw OutsideDomain(message.str());
    }
  }
}

FunctionPtr c_function(Signature signature, void* address, bool returns_int,
                       std::shared_ptr<void> owner) {
  return std::make_shared<CFunction>(std::move(signature), address, returns_int, std::move(owner));
}

int load_casadi(const CasadiApi& api, const std::string& path) {
  const std::lock_guard lock(casadi_list);
  if (api.push_file(path.c_str()) != 0)
    throw std::runtime_error("CasADi could not load its function");
  return api.n_loaded() - 1;
}

FunctionPtr casadi_function(Signature signature, const CasadiApi& api, int id) {
  return std::make_shared<CasadiFunction>(std::move(signature), api, id);
}

}  // namespace pathep
