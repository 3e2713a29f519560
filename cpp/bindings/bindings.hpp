// What the binding files share. They convert values and hold no arithmetic.
#pragma once

#include <pybind11/numpy.h>
#include <pybind11/pybind11.h>

#include <atomic>
#include <functional>
#include <memory>
#include <optional>

#include "base/threads.hpp"
#include "bindings/gil.hpp"
#include "controller/controller.hpp"

namespace pathep::bindings {

using Array = py::array_t<double, py::array::c_style | py::array::forcecast>;

// A static Section adds one file's names to the module. Types are bound before their users.
struct Section {
  enum Order { kProblem, kProblemParts, kController, kRest };
  Section(Order order, void (*bind)(py::module_&));
};

inline Eigen::Map<const Vector> as_vector(const Array& array) {
  return {array.data(), array.size()};
}

inline Eigen::Map<const RowMatrix> as_matrix(const Array& array) {
  return {array.data(), array.shape(0), array.shape(1)};
}

inline Array to_array(const Vector& vector) {
  Array array(vector.size());
  std::copy_n(vector.data(), vector.size(), array.mutable_data());
  return array;
}

inline Array to_array(const RowMatrix& matrix) {
  return Array({matrix.rows(), matrix.cols()}, matrix.data());
}

// An array of shape (steps, rows) or (steps, rows, columns), or None for an empty series.
Series to_series(const py::object& array, Step start = 0);

// From each row's price and priority.
std::vector<Enforcement> to_enforcement(const Array& prices, const Array& priorities);

struct FunctionHandle {
  FunctionPtr function;
};

// For the span of a long call: releases the GIL if asked to, and answers Ctrl-C at checkpoints,
// where it also calls `progress` with the GIL held.
class LongCall {
 public:
  explicit LongCall(bool release = true, const std::function<void()>* progress = nullptr)
      : poll_([progress] {
          const WithGil gil;
          if (PyErr_CheckSignals() != 0) throw py::error_already_set();
          if (progress != nullptr) (*progress)();
        }) {
    if (release) released_.emplace();
  }

 private:
  InterruptPoll poll_;
  std::optional<WithoutGil> released_;
};

// The Python-side owner of a controller. Use it through a Claim.
struct ControllerHandle {
  explicit ControllerHandle(std::unique_ptr<Controller> owned)
      : controller(std::move(owned)), state(controller->problem().states) {}

  std::unique_ptr<Controller> controller;
  Vector state, previous;
  std::atomic<bool> busy{false};
};

// Sole use of a controller; a second user gets an error and not a data race.
class Claim {
 public:
  explicit Claim(ControllerHandle& handle) : handle_(handle) {
    if (handle.busy.exchange(true, std::memory_order_acquire)) {
      throw std::runtime_error(
          "this controller is already in a call; give each thread its own, with copy.deepcopy");
    }
  }
  ~Claim() { handle_.busy.store(false, std::memory_order_release); }
  Claim(const Claim&) = delete;
  Claim& operator=(const Claim&) = delete;

  Controller* operator->() const { return handle_.controller.get(); }
  Controller& operator*() const { return *handle_.controller; }

 private:
  ControllerHandle& handle_;
};

template <class Kind, class... Arguments>
std::unique_ptr<ControllerHandle> make_controller(Arguments&&... arguments) {
  const LongCall call(false);
  return std::make_unique<ControllerHandle>(
      std::make_unique<Kind>(std::forward<Arguments>(arguments)...));
}

}  // namespace pathep::bindings
