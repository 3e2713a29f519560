#include <map>

#include "bindings/bindings.hpp"

namespace pathep::bindings {
namespace {

std::multimap<Section::Order, void (*)(py::module_&)>& sections() {
  static std::multimap<Section::Order, void (*)(py::module_&)> all;
  return all;
}

}  // namespace

Section::Section(Order order, void (*bind)(py::module_&)) { sections().emplace(order, bind); }

}  // namespace pathep::bindings

PYBIND11_MODULE(PATHEP_MODULE, module) {
  for (const auto& [order, bind] : pathep::bindings::sections()) bind(module);
}
