// The step of daqp_mpc.py in C, on DAQP's dense back end. daqp_native.py builds and calls it.
#include <stdlib.h>
#include <string.h>
#include <time.h>

#include "api.h"
#include "utils.h"

enum { kKeep, kShift, kCold };

typedef struct {
  DAQPWorkspace work;
  DAQPProblem problem;
  DAQPResult result;
  int rows, known, controls, rows_a_stage;
  const double *by_state, *gain;
  const int* idle;
  double* vector;  // the upper bounds, the lower ones, and the LQR control
} Solver;

// The arrays must outlive the solver.
Solver* make_solver(int rows, int size, int known, int controls, int rows_a_stage, double tolerance,
                    const double* matrix, const double* by_state, const double* gain,
                    const double* softness, const int* idle, const double* constants) {
  Solver* solver = calloc(1, sizeof(Solver));
  *solver = (Solver){.rows = rows,
                     .known = known,
                     .controls = controls,
                     .rows_a_stage = rows_a_stage,
                     .by_state = by_state,
                     .gain = gain,
                     .idle = idle};
  const size_t bytes = (2 * rows + controls) * sizeof(double);
  solver->vector = memcpy(malloc(bytes), constants, bytes);
  solver->problem =
      (DAQPProblem){.n = size,
                    .m = rows,
                    .A = matrix,
                    .bupper = solver->vector,
                    .blower = solver->vector + rows,
                    .sense = memcpy(malloc(rows * sizeof(int)), idle, rows * sizeof(int))};
  solver->result.x = calloc(size, sizeof(double));
  solver->result.lam = calloc(rows, sizeof(double));
  if (setup_daqp(&solver->problem, &solver->work, NULL) < 0) return NULL;
  solver->work.settings->primal_tol = tolerance;
  daqp_set_soft_weights(&solver->work, softness, softness, NULL, NULL);
  return solver;
}

void free_solver(Solver* solver) {
  free_daqp_workspace(&solver->work);
  free_daqp_ldp(&solver->work);
  free(solver->vector), free(solver->problem.sense), free(solver->result.x),
      free(solver->result.lam);
  free(solver);
}

// `last` solved the step before, or is null. Returns the solver if it was needed, and succeeded.
static Solver* step(Solver* solver, const Solver* last, int warm_start, const double* constants,
                    const double* state, double* control) {
  const int rows = solver->rows, m = solver->controls, height = 2 * rows + m;
  double* restrict upper = solver->vector, * restrict lower = upper + rows;
  memcpy(control, constants + 2 * rows, m * sizeof(double));
  memset(upper, 0, rows * sizeof(double));
  for (int j = 0; j < solver->known; ++j) {
    const double* column = solver->by_state + j * height;
    for (int i = 0; i < rows; ++i) upper[i] += column[i] * state[j];
    for (int i = 0; i < m; ++i) control[i] += column[2 * rows + i] * state[j];
  }
  int broken = 0;
  for (int i = 0; i < rows; ++i) {
    lower[i] = upper[i] + constants[rows + i];
    upper[i] += constants[i];
    broken |= (upper[i] < 0) | (lower[i] > 0);
  }
  if (!broken) return NULL;

  int changed = DAQP_UPDATE_d;
  if (warm_start != kKeep || last != solver) {
    changed |= DAQP_UPDATE_sense;
    memcpy(solver->problem.sense, solver->idle, rows * sizeof(int));
    for (int k = 0; warm_start != kCold && last != NULL && k < last->work.n_active; ++k) {
      const int was = last->work.WS[k], row = was - solver->rows_a_stage;
      if (row >= 0 && row < rows && (upper[row] < DAQP_INF / 2 || lower[row] > -DAQP_INF / 2))
        solver->problem.sense[row] |= DAQP_ACTIVE | (last->work.sense[was] & DAQP_LOWER);
    }
  }
  daqp_update_ldp(changed, &solver->work, &solver->problem);
  daqp_solve(&solver->result, &solver->work);
  for (int i = 0; i < m; ++i) {
    for (int j = 0; j < m; ++j) control[i] += solver->gain[i * m + j] * solver->result.x[j];
  }
  return solver->result.exitflag < 0 ? NULL : solver;
}

// Steps through `count` states of `size` entries, and notes each step's control and time.
void time_steps(Solver** solvers, const double** constants, int warm_start, int count, int size,
                const double* states, double* controls, double* seconds) {
  const int m = solvers[0]->controls;
  double* known = calloc(size + m, sizeof(double));
  const Solver* last = NULL;
  for (int t = 0; t < count; ++t) {
    memcpy(known, states + t * size, size * sizeof(double));
    struct timespec start, end;
    clock_gettime(CLOCK_MONOTONIC, &start);
    last = step(solvers[t], last, warm_start, constants[t], known, controls + t * m);
    clock_gettime(CLOCK_MONOTONIC, &end);
    seconds[t] = (end.tv_sec - start.tv_sec) + 1e-9 * (end.tv_nsec - start.tv_nsec);
    memcpy(known + size, controls + t * m, m * sizeof(double));
  }
  free(known);
}
