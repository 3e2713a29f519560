// Every number that was chosen, and that changes an answer, with its reason. Constants of
// mathematics, sizes of buffers and guards against rounding stand with the code that needs them.
#pragma once

#include <cstddef>
#include <cstdint>

namespace pathep {

// control() solves in real time, and plan() to convergence.
enum class Effort : std::uint8_t { kRealTime, kConverged };

template <class Value>
struct ByEffort {
  Value real_time, converged;

  constexpr Value operator[](Effort effort) const {
    return effort == Effort::kRealTime ? real_time : converged;
  }
};

struct Settings {
  struct Scaling {
    // With no noise, λ is the cost of a control that no user would notice; more with an end cost,
    // whose quadrature takes differences of cost/λ.
    double noise_free_cost = 1e-12, noise_free_cost_with_end_cost = 1e-9;
    // Its deviation is at most this share of any length. Only the least counts, so no far one does.
    double noise_free_share = 3e-5;
    int response_steps = 8;  // in which a control is taken to reach whatever it moves
    // Wider planning noise than this share of an actuator's range flattens its site.
    double largest_share_of_range = 1.0 / 8;
    // A singular control cost gains this share of the curvature that other costs give it. Less
    // would cost the chain its digits.
    double regularisation = 1e-8;
    // An actuator limits the command and not the noise on it, so its site sees this share of the
    // deviation, and at most this share of the range.
    double control_spread_share = 0.2, control_spread_of_range = 1.0 / 40;
  } scaling;

  struct Actuator {
    // A projection goes this share past a limit, which ends the search where there is any room.
    double overshoot = 0.5;
    int most_rounds = 500;  // enough for a wedge of a few degrees
  } actuator;

  // A violation below this share of a row's move in the step is the solvers' rounding.
  double rounding_of_move = 1e-8;

  struct Response {
    // With no noise, this many planning deviations keep rounding from breaking a limit.
    double least_back_off = 0.1;
    // A lag is below the relative degree while the response is under this share of the next, as
    // identified models have tiny entries where the plant has none. It looks so many lags on.
    double negligible_response = 0.2;
    int response_lookahead = 3;
    // Such a step still keeps its true limit. Below this share it would take absurd controls, so it
    // does only if their range is within so many planning deviations.
    double movable_response = 1e-2, harmless_range = 1e4;
  } response;

  struct Margins {
    // A margin gives way at this many times the multiplier that the costs could give its row. Each
    // deviation that it loses adds that many such forces, about as the risk's slope grows.
    double price = 2, stiffening = 6;
    // The first step's, on a row that the control moves at once: no later step can make up for it.
    double price_at_once = 100;
    double least_length = 0.1;  // of the noise; an actuator's price counts in no less than this
    double accuracy = 3e-3;     // deviations; to lose less is not to give way

    // The first plan and its tube take turns so many times, or until no back-off changes by more.
    int first_rounds = 6;
    double settled = 0.05;
    // Then the multipliers are looked at every so many calls, and so often in a window at least.
    // The newest have this share, which averages out the noise.
    int longest_period = 8, periods_in_window = 4;
    double least_share = 0.25;
  } margins;

  struct Tube {
    double largest_inset = 0.49;    // of an interval, from each end, so that the bounds never cross
    int least_lookahead = 100;      // steps; past a short horizon, most loops have settled by then
    double growth_in_conflict = 2;  // of the pressure at one look; more is the margins' own price
    // A stake, weight × σ², counts from this share of all, and is nothing below that many λ.
    double least_say = 1e-2, least_stake = 1e-9;
    // The effort's weight is at least this, and the stiffest row's over that, for the Riccati
    // recursion's digits.
    double least_effort = 1e-7, stiffest = 1e8;
    // The barrier is (back-off / room) to this power, which is next to nothing for a far limit.
    int barrier_power = 8;
    double largest_use = 10;  // of that ratio, so that it cannot overflow
    // Room is this share of what there is, and at least that many times the least back-off.
    double share_of_room = 0.9, least_room = 1.2;
    // A plan may give a pressed row this many more back-offs of room. As that is a guess, the
    // barrier of a gap stops at so many times the pressure.
    double retreat = 4, most_of_gap = 2;
    double sensitivity = 0.3;  // −∂log σ/∂log weight: ¼ for an integrator, ⅜ for a double one
    // In the log of a weight: the longest step, the error that starts a fit, and that which ends
    // it.
    double longest_step = 5, drift = 0.7, accuracy = 0.1;
    int most_iterations = 30;
    // A back-off that changes by less calls for no new solve, and in real time a later one is left
    // as it is.
    double steady = 0.001, stale_back_off = 0.004;
    // The recursions of a fit stop at this relative change, or after so many steps.
    double settled = 1e-8;
    int most_riccati_steps = 300;
    // In a running loop, from its last solution, the recursion has no slow growth from zero to wait
    // for.
    double settled_again = 3e-4;
    // The same between fits, where the last stage changes from step to step.
    double stale_riccati = 1e-3;
    int following_riccati_steps = 30;
  } tube;

  struct TerminalSet {
    // It looks 2^doublings steps ahead, and keeps at most so many samples of each limit, which
    // differ by at least that share.
    int doublings = 10, samples = 8;
    double distinct = 0.05, drift = 4;  // a value must differ so many times as much
    // A row's room is at least so many deviations, and is renewed when it changes by that factor.
    double least_room = 10, stale_room = 2;
    double stale_steps = 0.75;      // it is sampled again when the steps left fall to this share
    double share_of_effort = 1e-3;  // on the control itself: it decides only where no limit is near
    double settled_riccati = 1e-10;  // finer than the effort, or an unstable zero would go unseen
    // Its margins are this much dearer than a step's, as each stands for many steps. Their
    // stiffening counts in no less than that share of the room, as no limit bounds their depth.
    double price = 3, softest = 0.01;
    double most_lost = 0.2;  // of a back-off in the window's later half, before the horizon grows
  } terminal_set;

  struct Reach {
    double share_of_range = 0.6;  // of an actuator; the rest leaves the longer horizon its margins
    int period = 4;               // calls between looks, and at most a quarter of the horizon
  } reach;

  // Lengths are in deviations of the row concerned.
  struct Ep {
    // Converged when a sweep moves no site, and not the first noise, by more. In real time that
    // leaves about 0.02 in the control.
    ByEffort<double> residual{0.09, 1e-8}, first_noise{0.045, 1e-8};
    ByEffort<double> cutoff{4, 8.5};  // a bound this far away changes the moments by less than that
    // So many sweeps that do not cut the residual to this share are a stall. A stall below the
    // acceptable residual is rounding.
    ByEffort<int> stall_limit{5, 12};

    double progress = 0.9;
    ByEffort<double> acceptable{0.15, 1e-2};
    // Below this residual only the nearest stages still move the control.
    double nearly_settled = 0.35;
    int nearest_stages = 3;
    // Precision × unit variance never passes this, or the cavity would lose its digits. A capped
    // site still gives its row the right mean, as in the method of multipliers.
    double sharpest = 1e6;
    // A sweep multiplies a site's precision by no more, and no less, than these: until the active
    // set is known, sharp sites fight, and one that lets go at once throws its neighbours out.
    double sharpening = 2, blunting = 0.15;
    // A warm start knows its active set, unless rows on rates tie each step to its neighbours.
    int unblunted_sweeps = 2;
    double negligible_site = 0.01;  // times the cavity's precision; such a site may vanish at once
    double pinned = 30;  // times the cavity's precision: getting sharper changes nothing else
    // A site is right to first order, so its mean may drift; a row with none may come this near.
    double trusted_drift = 0.3, trusted_gap = 3.3;
    double trusted_change = 0.4;  // of its variance in a fit: less than the cap on sharpening makes
    // Stages past the near ones matter less to the first control, so both are eased, by up to 1.
    int near_stages = 9;
    double laxity_per_stage = 0.03;
    int end_stages = 5;  // their sites owe more to where the window ends than to their own steps
    double largest_condition = 1e10;  // beyond, a control that only R decides loses its digits
    double damping = 0.5;    // where there is no time for the fall-back, it ends most oscillations
    int most_sweeps = 2000;  // in one solve, so that it always ends
  } ep;

  struct WorkingSet {
    // Bounds on a window's outputs, on the tables of their priors, and on the windows kept.
    int most_outputs = 1024;
    double most_doubles = 1 << 23;
    std::int64_t most_windows = 1024;
    // The sites are so few that to factorise them, or to update them if they do not slide, takes no
    // longer than so many sweeps of the chain.
    double sweeps_to_factorise = 4, sweeps_to_update = 1;
    int swept_stages = 30;  // of a longer chain, most calls sweep no more
    int most_sites = 128;
    double stale_prior = 0.02;    // the change of a deviation that calls for new factors
    int fits_a_site = 8;          // in one call, before the chain is the better way
    int factorising_period = 64;  // calls; the updates between gather rounding
    // A bound that moves makes a site wrong to first order, so it counts so many times a drift.
    double bounds_weight = 6;
    double entry = 3;  // a row this near its bound gets a site
    // Precision × variance: a site below the first leaves, and none is below the second.
    double weakest = 4e-3, bluntest = 1e-5;
    double held_precision = 0.03;  // a smaller change of that is made up for by the shift
    // The share by which a variance may drift: at the first stage, and more at each later one.
    double trusted_variance = 0.05, variance_laxity = 0.015;
    double resolution = 1e-12;  // of a variance, against the prior's
    double accuracy = 0.02;     // of the means
  } working_set;

  // Of the working set's back-offs, by the chain.
  struct Reviews {
    int shortest_period = 8, longest_period = 64;  // calls
    // A stake that changes by this factor brings one on. It is smoothed, and counts from so much a
    // stage.
    double change = 3, newest_share = 0.125, least_stake = 0.05;
  } reviews;

  struct Deadline {
    double planned_share = 0.9;  // of it; the rest is for the small work that is not timed
    // A piece's time counts as at most so many times its peak, as the thread may have been paused.
    double largest_rise = 2;
    double newest_share = 0.2, refusal_share = 0.02;  // by which a piece's times move
    int projection_rounds = 20;  // for the control of a call that was cut short
    double largest_error = 2;    // deviations, that such a call may add to a nonlinear plan
  } deadline;

  struct InteriorPoint {
    // Rows are held to this many unit deviations, and count as broken from that many.
    double tolerance = 1e-10, violation = 1e-7;
    double dual_tolerance = 1e-4;  // the share of the first dual residual that may be left
    // It stops this near its final μ; sooner in real time, as EP goes on from there.
    ByEffort<double> final_excess{10, 1};
    // A step goes this share of the way to the boundary: less after a short predictor, which is a
    // sign that the iterate is off centre.
    double least_fraction = 0.9, largest_fraction = 0.995;
    double least_target = 0.1;  // of μ; where the corrector asks for less, steps jam
    int most_iterations = 200;  // 10 is usual, and each 100-fold of scale adds one
    int stall_limit = 15;
    int least_budget = 60;    // passes; with fewer left, more sweeps are a better use
    double start_spring = 1;  // × unit variance⁻¹; weak, so that the first path uses little control
    double start_slack = 0.01;  // of the first violation: little, so that what is kept stays kept
    // In multiples of the first violation: a feasibility step's reach, and that of a certificate,
    // beyond which a row is out of reach.
    double proximal_radius = 100, certified_radius = 1e3;
    double limit_room =
        1e-6;  // a broken limit moves this share past the path, to leave an interior
    double final_accuracy = 1e-7;  // of the controls' size, where there is next to no noise
  } interior_point;

  struct TerminalCost {
    int longest_lookahead = 2000;  // steps, if the Riccati recursion does not settle
    // A two-sided limit is a spring of this stiffness × width⁻², a uniform density's by a quarter,
    double spring = 3;
    double widest_interval = 40;  // unless it is so many deviations of a horizon's noise wide
    double like_spring = 1.5;  // a last stage up to so many times as stiff is as good as the tail
    // A cost's expansion serves if it errs by less than this share of what it predicts. A local
    // model
    // is made again when the plan's end has moved so that it errs by that share.
    double trusted_cost_error = 0.3, stale_error = 0.05;
    double alike = 1e-10;  // precisions that differ by less share a prior
    int local_steps = 64;  // that its table serves at most; the plan's end has moved on by then
    double local_accuracy = 1e-6;  // the relative change in a step at which its recursion stops
  } terminal_cost;

  struct Differences {
    // Steps for first and for second derivatives, over an input's extent along the path, or over 1
    // if that is more. They balance truncation against a double's rounding.
    double first_step = 0x1p-16, second_step = 0x1p-12;
    double least_share = 1e-9;  // of those, for a function that bends in small units
    // The largest second difference, over the first: the slope then errs by its square.
    double largest_bend = 1e-3;
    double largest_growth = 16;  // of a step from one call to the next, so that it cannot flip
    int most_attempts = 4;       // each shrinks a step up to a thousandfold
  } differences;

  // Steps are measured in planning deviations, or in this share of the largest control if more.
  struct Sqp {
    double resolution = 0.01;
    double discount = 0.8;  // per stage, as later controls will be planned again
    struct Stop {
      double near, whole, acceptable;  // the discounted step, the largest, and a stall's
      int iterations;
    };
    Stop warm{0.3, 30, 1, 25}, cold{0.1, 0.3, 1, 150}, converged{1e-6, 1e-6, 0.05, 300};
    // Responses jump with a row's relative degree, so after so many iterations they are held, but
    // for the growth of the nearest.
    int live_responses_warm = 4, live_responses_cold = 40;
    // In real time the nearest are computed again, and those at multiples of the period.
    int near_responses = 4, response_period = 8;
    double penalty = 0.3;  // on infeasibility in the merit function, over the multipliers
    double sufficient_decrease = 0.05;  // Armijo's constant
    // Aitken's rule is unreliable beyond these. Long steps make up for curvature that is
    // overstated.
    double least_relaxation = 0.02, largest_relaxation = 4;
    int most_backtracks = 12;         // each at least halves the step
    double shortest_backtrack = 0.1;  // of the last length, as a parabola fits badly beyond
    double perturbation = 1e-3;       // of the cost: leaves a saddle, but not a basin
    // In elastic mode the violation weighs this many times the cost, so it is within 1% of the
    // least, and each rank this many times the next. A price that is that factor too low is raised.
    double elastic_weight = 100, elastic_rise = 4;
    // Random shooting: roll-outs, and rounds that each vary the best of the last half as widely.
    int rollouts = 96, rounds = 3;
    double weak_actuator = 100;  // it is tried if R × range² is under this many times the cost
  } sqp;

  // Gaps are in log evidence. Under its own noise, a mode g behind overtakes with odds of e^−g.
  struct Modes {
    double hysteresis = 2;
    ByEffort<double> hopeless{10, 40};
    ByEffort<std::size_t> most_modes{4, 16};
    double score_error = 0.01;  // of a real-time score, over the control cost
    // Σ Δw² between calls that the plant's noise does not explain; it gives about 1 a control.
    double surprise = 6, surprise_per_control = 3, surprise_of_effort = 0.05;
    double safe_share = 0.7;  // of the noise that would change the best mode, to first order
    // Calls between weighings, between searches for updates, and at most between those for trouble.
    int weighing_period = 4, update_pause = 4, longest_pause = 16;
    std::size_t most_branches = 4;  // followed on from one branching; more multiply the work
    int most_calls = 16;            // for one solve of a search, where a budget cuts it short
    int rounds_of_changes = 3;      // to the best mode; later ones seldom improve it
    // A local optimum is challenged from cold when its cost, looked at every so many calls, is this
    // many times the usual, which follows a falling cost at that rate.
    int restart_period = 8;
    double restart_ratio = 2, usual_cost_rate = 0.25;
    // The share of the cost that another start must save; less may be the same path.
    ByEffort<double> restart_gain{0.05, 1e-3};
  } modes;

  struct Obstacles {
    int most_near = 4;         // that a state is held against
    double much_nearer = 0.2;  // the share by which another must be, to take the place of one
    // Cosines between a state's two normals. The gap keeps its second row from coming and going.
    double split_below = 0.85, join_above = 0.95;
    // In real time, past the nearest stages, a row is left as it is while precision × distance² and
    // its relative error are below these.
    int always_written = 4;
    double idle = 0.1, stale = 0.03;
    double graze = 0.5;  // the least cosine between neighbouring normals of a path that only grazes
  } obstacles;

  // Routes round obstacles.
  struct Detours {
    // Each costs a solve, and they are tried shortest first.
    std::size_t most_detours = 8, most_swerves = 4;
    // Over the shortest; a longer one is not the cheapest.
    double longest_route = 1.5;
    // The most arc to a chord in a stretch that one search can serve.
    double straight = 1.25;
    // The share of a stretch within which a shape may bend it.
    double near = 0.05;
    // The polygon round a disc is then 3.5% wider.
    int disc_corners = 12;
    // Among hundreds of shapes, showing that a goal is shut off would take seconds.
    std::size_t most_arrivals = 200000, most_pairs = 30000000;
  } detours;

  // An end cost that is a function. Lengths are in the cavity's deviations, and energy is −log
  // density.
  struct EndCost {
    // Moves of a lattice onto a basin, and fourfold widenings while it finds no finite cost.
    int most_placements = 48, most_widenings = 5;
    // Of Newton's method, in radii of the lattice: beyond, its fit says nothing.
    double longest_jump = 4;
    // Means this near, in their own deviations, are one hill.
    double same_basin = 1.5;
    // A hollow with a lower pass than this is no basin, as noise crosses it.
    double basin_depth = 2;
    // Past these the density is softened, so that a double keeps six decimals of it.
    double farthest = 100, largest_energy = 1e10;
    // Fits that fail, and those that move the insets, before each is left alone so that the loop
    // ends.
    int most_failures = 3, refits_with_live_insets = 3;
    // The heaviest damping of a site that oscillates.
    double least_update = 0.05;
    // Along each end state, each way, to find the edge of a region.
    int probes = 16;
    // The rings of the scan double from the bulk of the cavity, to past its tail at least.
    double first_radius = 4, least_radius = 16, largest_radius = 1e10;
    // Above the lowest energy; such a basin has no weight in a double.
    double out_of_contention = 40;
    // They bound the time on a cost with many hollows.
    int most_fits = 48, most_basins = 16;
    // Random points, if the scan finds no finite cost: about a second of them.
    int points_of_last_resort = 1000000, octaves_of_last_resort = 13;
    // A rise between neighbours that may hide a narrow basin, and so is looked at closer.
    double steep_rise = 8;
    int most_zooms = 16;
    // From a seed to a known basin, to see whether a pass lies between.
    int points_on_the_way = 24;
  } end_cost;

  struct Sampler {
    // The effective share of the samples at which they are resampled; the usual choice.
    double least_evenness = 0.5;
    // The weights are looked at less often while they lose less than this between two looks.
    double slow_loss = 0.1;
    int longest_weighing_period = 8;
    // Islands grow as this × √samples, so that both their number and their size keep growing.
    double smallest_island = 2048, island_growth = 12;
    // Draws on a lattice are not independent, so the error of the evidence must come from the
    // spread of the islands, and that takes several.
    int fewest_on_lattice = 4096, fewest_islands_on_lattice = 8;
    // With fewer ancestors than these, the spread says nothing of the error.
    int fewest_paths = 3, fewest_families = 10, samples_per_family = 4000;
    // EP's weights are rough, so a mode is sampled unless it is far lighter than this, and with
    // that much more than its weight.
    double lightest_mode = 1e-5, extra_share = 0.05;
    // Of the samples: they follow no mode, in case EP missed one.
    double undecided_share = 0.25;
    // Fewer would only add variance.
    int fewest_per_mode = 16;
    // Of a site whose limit is not linear, as it is right only near the plan.
    double kept_precision = 0.15;
  } sampler;

  struct Grid {
    // The grid's extent, and the part that edges do not disturb, in deviations of the closed loop,
    double reach = 7, trusted = 4;
    // and in those of the uncontrolled plant.
    double reach_of_noise = 20, trusted_of_noise = 4;
    // From here the axes are turned, or most nodes would be wasted.
    double strong_correlation = 0.8;
    // Below the integrand's largest log; it leaves an error of 1e-8.
    double negligible = 19;
    // The deviations that one Gauss rule covers, and bounds on the work for one integral.
    double panel = 16;
    int most_panels = 4, most_zooms = 12;
    // In deviations; wider cells cannot resolve a corner.
    double widest_cell = 0.5;
    // In the log; an interpolant that overshoots by more is ringing.
    double harmless_bulge = 0.02;
    // A row that the noise moves by less than these shares, of a cell and of what it does a step
    // later, would be a jump in the table.
    double share_of_cell = 0.15, share_of_later_move = 0.03;
  } grid;

  struct Hazard {
    // The noise that decides a row is the last one, within so many steps, whose response is over
    // this share of the next's.
    int longest_lag = 4;
    double negligible = 0.02;
  } hazard;

  // Angles are in radians.
  struct Arm {
    // Of the reach: the room that a proof needs, and what Newton's method closes for a sampler.
    double least_clearance = 1e-4, last_gap = 0.05;
    // Of a distance that cannot be increased; all of it would leave no room.
    double attainable = 0.95;
    // Steps aim at this share of the margin, so that a blocked motion crosses it in a few. A motion
    // that needs too many is left unproved.
    double floor = 0.7;
    int most_steps = 1 << 20;
    // Of inverse kinematics, ever farther from the start.
    int first_seeds = 12;
    // Of a tree.
    double longest_step = 1.5, shortest_step = 0.05;
    // This share of the samples is drawn so near a node, which finds narrow passages.
    double local_share = 0.4, local_spread = 1.3;
    // Of the shortest length: what a later search must beat, and what refining may yet make up for.
    double worthwhile = 0.97, promising = 1.2;
    // Paths that are kept; shortening one takes about as long as so many iterations.
    std::size_t most_ways = 3;
    int cost_of_a_way = 25;
  } arm;

  // Of an arm's path, by EP.
  struct Refinement {
    // Between waypoints, and σ over that: more is smoother, but keeps further off.
    double spacing = 0.3, noise = 0.12;
    // A contact with more slack gets no site, and a segment has no more than so many.
    double range = 0.3;
    int most_contacts = 12;
    // The farthest that a waypoint may move, as contacts are linearised.
    double first_trust = 0.6, most_trust = 1;
    // A smaller relative gain in cost is none.
    double progress = 3e-3;
    int most_iterations = 40;
    // Shares of the clearance: what may be lacking at no cost, and what a move must keep.
    double forgiven = 0.03, kept = 0.5;
    // A site's force, over the tension in the path.
    double strongest = 1.5;
    // The sweep's cap on a site's precision is lowered by this, and the target's, × σ², is that: so
    // the target wins against any site.
    double softening = 1e3, stiff_target = 1e7;
  } refinement;
};

inline constexpr Settings kSettings;

}  // namespace pathep
