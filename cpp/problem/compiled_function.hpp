// Functions that run without the interpreter, one point at a time.
#pragma once

#include <string>
#include <vector>

#include "problem/function.hpp"
#include "problem/series.hpp"

namespace pathep {

// What a user's function takes and gives. Its arguments are x, then u and p if it has them.
struct Signature {
  std::string name;  // for messages
  int outputs = 1;
  bool takes_control = false;
  Series parameters;             // p, by step; may be empty
  bool may_be_infinite = false;  // +inf is a valid result
  std::vector<int> angles;

  // Throws OutsideDomain, which gives the first point with a bad result.
  void check(const MatrixView& states, const MatrixView& results) const;
};

// f(x, [u], [p], out), all double*. If it returns an int, 0 means that it failed; numba's cfuncs
// return 0 when they raise. `owner` keeps the code alive.
FunctionPtr c_function(Signature signature, void* address, bool returns_int,
                       std::shared_ptr<void> owner);

// The entry points of CasADi's C interface, casadi_c.h.
struct CasadiApi {
  int (*push_file)(const char*);
  int (*n_loaded)();
  int (*work_id)(int, long long*, long long*, long long*, long long*);
  int (*checkout_id)(int);
  void (*release_id)(int, int);
  int (*eval_id)(int, const double**, double**, long long*, double*, int);
};

// Loads a saved casadi.Function with dense arguments and one dense result, and returns its id.
int load_casadi(const CasadiApi& api, const std::string& path);
FunctionPtr casadi_function(Signature signature, const CasadiApi& api, int id);

}  // namespace pathep
