// Saves or restores a solver's changing state as bytes, for pickling within one version.
// A class lists its state once, in archive(Archive&), which serves both directions.
#pragma once

#include <cstring>
#include <stdexcept>
#include <string>
#include <type_traits>
#include <utility>

#include "base/types.hpp"

namespace pathep {

class Archive {
 public:
  Archive() = default;
  explicit Archive(std::string saved) : bytes_(std::move(saved)), restoring_(true) {}

  bool restoring() const { return restoring_; }
  const std::string& bytes() const { return bytes_; }

  template <class... Values>
  void operator()(Values&... values) {
    (transfer(values), ...);
  }

 private:
  template <class Value, class = std::enable_if_t<std::is_trivially_copyable_v<Value>>>
  void transfer(Value& value) {
    copy(&value, sizeof value);
  }

  template <class Value, class Allocator>
  void transfer(std::vector<Value, Allocator>& values) {
    static_assert(std::is_trivially_copyable_v<Value>);
    std::size_t size = values.size();
    transfer(size);
    values.resize(size);
    copy(values.data(), size * sizeof(Value));
  }

  template <class Derived>
  void transfer(Eigen::PlainObjectBase<Derived>& array) {
    Eigen::Index rows = array.rows(), cols = array.cols();
    (*this)(rows, cols);
    array.resize(rows, cols);
    copy(array.data(), array.size() * sizeof(typename Derived::Scalar));
  }

  void copy(void* data, std::size_t size) {
    if (size == 0) return;
    if (!restoring_) {
      bytes_.append(static_cast<const char*>(data), size);
      return;
    }
    if (size > bytes_.size() - position_) throw std::invalid_argument("the pickle is cut short");
    std::memcpy(data, bytes_.data() + position_, size);
    position_ += size;
  }

  std::string bytes_;
  std::size_t position_ = 0;
  bool restoring_ = false;
};

}  // namespace pathep
