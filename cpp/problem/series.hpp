// A matrix that may vary by step. Entry 0 belongs to step `start`; the first and last are held.
#pragma once

#include <algorithm>
#include <utility>
#include <vector>

#include "base/types.hpp"

namespace pathep {

class Series {
 public:
  Series() = default;
  // `values` holds the entries one after another, each row by row.
  Series(std::vector<double> values, Step length, int rows, int columns, Step start = 0)
      : values_(std::move(values)),
        length_(length),
        start_(start),
        rows_(rows),
        columns_(columns) {}

  // The same at every step.
  explicit Series(const RowMatrix& entry)
      : Series({entry.data(), entry.data() + entry.size()}, 1, static_cast<int>(entry.rows()),
               static_cast<int>(entry.cols())) {}

  bool empty() const { return length_ == 0; }
  bool varies() const { return length_ > 1; }
  int rows() const { return rows_; }
  Step start() const { return start_; }
  Step end() const { return start_ + length_; }
  bool has_shape(int rows, int columns) const {
    return length_ > 0 && rows_ == rows && columns_ == columns &&
           values().size() == length_ * rows * columns;
  }
  Eigen::Map<const Vector> values() const { return {values_.data(), Eigen::Index(values_.size())}; }
  Step last_change() const { return varies() ? start_ + length_ - 1 : 0; }

  Eigen::Map<const RowMatrix> matrix(Step step) const { return {at(step), rows_, columns_}; }
  Eigen::Map<const Vector> vector(Step step) const { return {at(step), rows_}; }

  // The series of function(step), over the same steps.
  template <class Function>
  Series map(Function function) const {
    Series result({}, length_, 0, 0, start_);
    for (Step step = start_; step < start_ + length_; ++step) {
      const RowMatrix entry = function(step);
      result.rows_ = static_cast<int>(entry.rows());
      result.columns_ = static_cast<int>(entry.cols());
      result.values_.insert(result.values_.end(), entry.data(), entry.data() + entry.size());
    }
    return result;
  }

 private:
  const double* at(Step step) const {
    return values_.data() +
           std::max<Step>(std::min(step - start_, length_ - 1), 0) * rows_ * columns_;
  }

  std::vector<double> values_;
  Step length_ = 0, start_ = 0;
  int rows_ = 0, columns_ = 0;
};

// The steps over which any of some series varies; none if first > last.
struct VaryingSteps {
  Step first = std::numeric_limits<Step>::max(), last = -1;

  VaryingSteps& note(std::initializer_list<const Series*> all) {
    for (const Series* series : all) {
      if (!series->varies()) continue;
      first = std::min(first, series->start());
      last = std::max(last, series->last_change());
    }
    return *this;
  }
};

// Lower and upper vectors.
struct IntervalSeries {
  Series lower, upper;

  bool empty() const { return lower.empty(); }
  // The first step, and one past the last, of those that differ.
  std::pair<Step, Step> steps() const {
    return {std::min(lower.start(), upper.start()), std::max(lower.end(), upper.end())};
  }
  Interval at(Step step, int row) const {
    return {lower.vector(step)[row], upper.vector(step)[row]};
  }
};

}  // namespace pathep
