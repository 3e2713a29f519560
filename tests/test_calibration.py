"""Calibration, against closed forms, quadrature and SciPy's binomial distribution."""

import copy
import pickle
import tracemalloc

import numpy as np
import pytest
from bench._box import frontier, grid_score
from scipy import stats

import pathep as pe
from pathep import _binomial
from pathep._campaign import Campaign
from pathep.calibration import _acceptance, _search
from pathep.calibration._tally import Tally

# One step toward a target beyond a wall: its true risk has a closed form.
LEAP = pe.Problem(
    pe.Linear(1, 1),
    steps=1,
    noise_cov=0.01,
    control_cost=1,
    constraints=pe.Bounds(-np.inf, 1),
    end_cost=pe.Quadratic(10, 2),
)
CART = pe.Problem(
    pe.Linear([[1, 0.1], [0, 1]], [0, 0.1]),
    steps=12,
    noise_cov=0.09,
    control_cost=0.05,
    constraints=pe.Bounds(-0.3, 0.3, matrix=[1, 0]),
    state_cost=pe.Quadratic((10, 0), (0.5, 0)),
)


def true_risk(controller, starts=(0.0,), deviation=0.1):
    means = [x + controller.plan([x]).control[0] for x in starts]
    return stats.norm.sf(1, means, deviation).mean()


def test_the_promise_holds_over_many_seeds_and_is_not_wasteful():
    controllers = [pe.calibrate(LEAP, [0], risk=0.1, seed=seed, threads=1) for seed in range(100)]
    risks = np.array([true_risk(controller) for controller in controllers])
    bounds = np.array([controller.certificate.risk_bound for controller in controllers])
    assert (bounds <= 0.1).all()
    assert (risks > bounds).sum() <= stats.binom.ppf(0.99, 100, 0.05)
    assert 0.06 < risks.min() <= risks.max() <= 0.1


def test_it_holds_even_if_the_search_always_offers_too_risky_a_margin(monkeypatch):
    margin = 1.0
    risk = true_risk(pe.EP(LEAP, margin=margin)) * 0.999
    monkeypatch.setattr(_search.Search, "cheapest", lambda *_: margin)
    attempts = []
    for seed in range(200):
        try:
            controller = pe.calibrate(
                LEAP, [0], risk=risk, confidence=0.7, episodes=400, seed=seed, threads=1
            )
            attempts.append(controller.certificate.attempts)
        except pe.RiskUnreachable:
            pass
    assert len(attempts) <= stats.binom.ppf(0.99, 200, 0.3)  # four tries at 0.7 would pass 140
    assert max(attempts) > 1  # which the same noise again, with a stricter test, could not give


@pytest.mark.parametrize("confidence", [0.2, 0.95, 0.999999])
@pytest.mark.parametrize("risk", [0.9, 0.1, 1e-3, 1e-6])
def test_all_attempts_together_spend_the_confidence_once(risk, confidence):
    episodes = _acceptance.default_episodes(risk, confidence)
    tests = [
        _acceptance.AcceptanceTest(risk, _acceptance.level(confidence, attempt), episodes)
        for attempt in range(_acceptance.ATTEMPTS)
    ]
    assert sum(stats.binom.cdf(test.allowed, episodes, risk) for test in tests) <= 1 - confidence
    assert stats.binom.cdf(tests[0].allowed, episodes, tests[0].aim) == pytest.approx(0.997)
    assert 0.4 * risk < tests[0].aim < risk


@pytest.mark.parametrize("confidence", [0.1, 0.5, 0.96, 1 - 1e-9])
@pytest.mark.parametrize(("events", "trials"), [(0, 1), (0, 10**8), (3, 7), (150, 18000)])
def test_the_binomial_bound_is_exact(events, trials, confidence):
    exact = stats.beta.isf(1 - confidence, events + 1, trials - events)
    assert _binomial.upper_bound(events, trials, confidence) == pytest.approx(exact, rel=1e-4)


def test_the_certificate_sees_no_episode_of_the_search_or_of_simulate(monkeypatch):
    runs, run = [], Campaign.run

    def spy(campaign, *arguments):
        runs.append((campaign.purpose, campaign.controller.margin))
        return run(campaign, *arguments)

    monkeypatch.setattr(Campaign, "run", spy)
    controller = pe.calibrate(LEAP, [0], risk=0.1, seed=0)
    assert runs[-1] == ("CERTIFICATE", controller.margin)
    assert {purpose for purpose, _ in runs[:-1]} == {"SEARCH"}


def test_slalom_is_certified_cheaply_and_lies_near_the_frontier():
    task = pe.tasks.get("slalom")
    controller = pe.calibrate(task.problem, task.x0, risk=0.1, seed=0)
    certificate = controller.certificate
    risk, cost = grid_score(controller, task.x0, nodes=32)
    risks, costs = frontier("slalom")
    assert 0.1 / 3 < risk < 0.1
    assert cost < 1.05 * np.interp(np.log(risk), np.log(risks), costs)
    assert certificate.total_episodes < 1.6 * certificate.episodes
    assert certificate.mean_cost == pytest.approx(cost, rel=0.02)
    failures, episodes = certificate.failures, certificate.episodes
    assert stats.beta.ppf(0.95, failures + 1, episodes - failures) <= certificate.risk_bound <= 0.1


def test_funnel_is_unreachable_and_says_why():
    task = pe.tasks.get("funnel")
    with pytest.raises(pe.RiskUnreachable, match=r"0\.03.*constraints\[0\].*steps") as caught:
        pe.calibrate(task.problem, task.x0, risk=0.01, seed=0)
    error = pickle.loads(pickle.dumps(caught.value))
    assert error.best_risk == pytest.approx(0.032, rel=0.15)
    (cause,) = error.causes
    assert 35 < cause.steps[0] < cause.step < cause.steps[1] < 65  # the neck
    assert str(error) == str(caught.value)


def test_a_risk_just_above_the_least_gets_a_longer_test():
    gate = LEAP.replace(constraints=pe.Bounds(-0.2, 0.2), end_cost=None)  # the least is 0.0455
    certificate = pe.calibrate(gate, [0], risk=0.052, seed=0).certificate
    assert certificate.episodes > _acceptance.default_episodes(0.052, 0.95)
    with pytest.raises(pe.RiskUnreachable, match="larger value of episodes"):
        pe.calibrate(gate, [0], risk=0.046, seed=0)


def test_more_episodes_come_closer_to_the_request():
    risks = [
        true_risk(pe.calibrate(LEAP, [0], risk=0.05, episodes=episodes, seed=0))
        for episodes in (300, 5000, 200_000)
    ]
    assert risks == sorted(risks)
    assert 0.047 < risks[-1] < 0.05


def test_the_fewest_episodes_will_do():
    controller = pe.calibrate(LEAP, [0], risk=0.05, episodes=63, seed=0)
    assert controller.certificate.failures == 0


def test_a_dip_between_two_rungs_is_found():
    """The model knows one wall, and the plant has another behind it."""
    plant = LEAP.replace(constraints=pe.Bounds(0.5, 1))
    rungs = pe.risk_curve(LEAP, [0], margins=[1, 2, 3, 4], plant=plant, episodes=1)
    assert rungs.risk.min() > 0.02
    controller = pe.calibrate(LEAP, [0], risk=0.02, plant=plant, seed=0)
    mean = controller.plan([0]).control[0]
    assert true_risk(controller) + stats.norm.cdf(0.5, mean, 0.1) < 0.02


def test_a_larger_margin_is_taken_where_it_is_cheaper():
    plant = LEAP.replace(end_cost=pe.Quadratic(1000, 0.4))  # cheapest 6 deviations from the wall
    assert pe.calibrate(LEAP, [0], risk=0.05, plant=plant, seed=0).margin == 6


@pytest.mark.parametrize("believed", [0.01, 1e-6])
def test_a_plant_far_noisier_than_its_model(believed):
    model, plant = LEAP.replace(noise_cov=believed), LEAP.replace(noise_cov=1)
    controller = pe.calibrate(model, [0], risk=0.05, plant=plant, seed=0)
    assert 0.025 < true_risk(controller, deviation=1) < 0.05


def test_a_set_of_starts():
    problem = LEAP.replace(control_limits=(0, 5))  # from 0.85 it cannot back away
    starts = [0.0, 0.0, 0.5, 0.85]
    controller = pe.calibrate(problem, np.c_[starts], risk=0.05, seed=0)
    assert 0.025 < true_risk(controller, starts) < 0.05
    with pytest.raises(pe.RiskUnreachable):
        pe.calibrate(problem, [0.85], risk=0.05, seed=0)


@pytest.mark.parametrize(
    ("changes", "options"),
    [
        ({"control_limits": (-2, 2), "control_rate_limits": (-1.5, 1.5)}, {}),
        ({"disturbance_cov": (1e-4, 0), "noise_cov": 0}, {}),
        ({"estimate_cov": 1e-5, "delay": 2}, {"max_sweeps": 3}),
        ({"steps": None}, {"steps": 15, "horizon": 8}),
    ],
)
def test_real_plants(changes, options):
    controller = pe.calibrate(CART.replace(**changes), [0, 0], risk=0.1, seed=1, **options)
    check = pe.simulate(controller, [0, 0], episodes=3000, seed=2, steps=options.get("steps"))
    assert 0.1 / 3 < check.risk < 0.1
    assert controller.horizon == options.get("horizon")
    assert controller.certificate.steps == check.steps


def test_without_noise_nothing_fails_and_little_is_given_up():
    problem = CART.replace(noise_cov=0)
    certificate = pe.calibrate(problem, [0, 0], risk=0.1, seed=0).certificate
    assert certificate.failures == 0
    plan = pe.EP(problem, margin=0).plan([0, 0])
    least = 0.025 * (plan.controls**2).sum() + 5 * ((plan.mean[1:, 0] - 0.5) ** 2).sum()
    assert certificate.mean_cost == pytest.approx(least, rel=1e-3)


def test_the_certificate_survives_copies_and_not_an_update():
    controller = pe.calibrate(LEAP, [0], risk=0.1)
    certificate = controller.certificate
    assert pe.calibrate(LEAP, [0], risk=0.1, seed=certificate.seed).certificate == certificate
    assert copy.deepcopy(controller).certificate == certificate
    controller.reset()
    with pytest.raises(TypeError):
        controller.update(constraints=[3])
    assert controller.certificate == certificate
    controller.update(constraints=pe.Bounds(-np.inf, 2))
    assert controller.certificate is None
    assert pe.EP(LEAP).certificate is None


def test_memory_does_not_grow_with_the_episodes():
    def peak(episodes):
        tracemalloc.start()
        Tally(Campaign.checked(pe.EP(LEAP), [0], seed=0)).extend_to(episodes)
        size = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return size

    assert peak(600_000) < 1.1 * peak(150_000)


@pytest.mark.parametrize(
    ("name", "value"),
    [
        *(
            ("risk", value)
            for value in (0, 1, -0.1, np.nan, [0.1, 0.2], "low", None, 1e-12, 5e-324)
        ),
        *(("confidence", value) for value in (0, 1, 95)),
        *(("episodes", value) for value in (0, 10, 2.5, 1e12)),
        ("executor", object()),
        ("plant", CART),
        ("horizon", 0),
        ("steps", 2),
        ("x0", [0, 0]),
        ("problem", None),
    ],
)
def test_bad_input_is_named(name, value):
    with pytest.raises((ValueError, TypeError), match=name):
        pe.calibrate(**({"problem": LEAP, "x0": [0], "risk": 0.1} | {name: value}))


@pytest.mark.parametrize("margins", [[], [-1], [[1]], 2, [np.nan]])
def test_bad_margins_are_named(margins):
    with pytest.raises(ValueError, match="margins"):
        pe.risk_curve(LEAP, [0], margins=margins)


def swing(x, u):
    return x + 0.1 * np.c_[x[:, 1], u[:, 0] - np.sin(x[:, 0])]


def walled_miss(x):
    return np.where(x[:, 0] < 1.05, 5 * (x[:, 0] - 2) ** 2, np.inf)


NOT_ONLY_BOUNDS = {
    "nonlinear": pe.Problem(
        pe.Nonlinear(swing, 2, 1),
        steps=4,
        noise_cov=0.3,
        control_cost=0.1,
        end_cost=pe.Quadratic((200, 0), (1, 0)),
        constraints=pe.Constraint(lambda x, u: np.square(x).sum(1, keepdims=True), -np.inf, 0.5),
    ),
    "obstacle": pe.Problem(
        pe.Linear(np.eye(2), np.eye(2)),
        steps=4,
        noise_cov=0.002,
        control_cost=1,
        end_cost=pe.Quadratic(20, (2, 0)),
        constraints=pe.Disc((1, 0.1), 0.6),
    ),
    "end cost": LEAP.replace(end_cost=walled_miss),
}


@pytest.mark.parametrize("name", NOT_ONLY_BOUNDS)
def test_failures_with_no_analytic_chance_are_counted(name):
    problem = NOT_ONLY_BOUNDS[name]
    x0 = np.zeros(problem.states)
    assert pe.simulate(pe.EP(problem, margin=0), x0, episodes=100, seed=0).risk > 0.15
    controller = pe.calibrate(problem, x0, risk=0.1, episodes=400, seed=0)
    assert 0.01 < pe.simulate(controller, x0, episodes=400, seed=1).risk < 0.1
