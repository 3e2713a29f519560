"""A short run of the campaign of random problems, and checks that its judges can object."""

from dataclasses import replace

import numpy as np
import pytest
from bench import campaign
from bench._hostile import FAMILIES

import pathep as pe


@pytest.mark.parametrize("family", FAMILIES)
def test_random_problems_get_right_answers(family):
    seeds = range(FAMILIES.index(family), 1000, len(FAMILIES))
    assert {seed: found for seed in seeds if (found := campaign.findings(seed))} == {}


@pytest.mark.parametrize(
    ("seed", "family"), [(27769, "unstable"), (76497, "unstable"), (83076, "nearly infeasible")]
)
def test_problems_that_finite_prices_got_wrong(seed, family):
    assert campaign.findings(seed, family) == []


@pytest.mark.parametrize(
    ("family", "spoil", "objection"),
    [
        ("ordinary", lambda plan: replace(plan, mean=plan.mean * np.nan), "not finite"),
        ("ordinary", lambda plan: replace(plan, mean=plan.mean + 100), "breaks a limit"),
        ("ordinary", lambda plan: replace(plan, status=pe.Status.INFEASIBLE), "says INFEASIBLE"),
        ("infeasible", lambda plan: replace(plan, status=pe.Status.OK), "says OK"),
        (
            "infeasible",
            lambda plan: replace(plan, controls=plan.controls + 9),
            "outside its limits",
        ),
        ("tiny noise", lambda plan: replace(plan, controls=plan.controls + 0.1), "not the QP's"),
        ("soft limits", lambda plan: replace(plan, controls=plan.controls / 2), "not the QP's"),
        ("weights apart", lambda plan: replace(plan, controls=plan.controls / 2), "not the QP's"),
        ("conflicting limits", lambda plan: replace(plan, mean=plan.mean + 100), "breaks a limit"),
    ],
)
def test_a_spoiled_plan_is_caught(monkeypatch, family, spoil, objection):
    plan = pe.EP.plan
    monkeypatch.setattr(pe.EP, "plan", lambda *arguments: spoil(plan(*arguments)))
    seeds = range(FAMILIES.index(family), 80, len(FAMILIES))
    assert any(objection in finding for seed in seeds for finding in campaign.findings(seed))


@pytest.mark.parametrize("seed", [22589, 39918, 96715])
def test_far_limits_steer_neither_reserves_nor_the_margins_that_give_way(seed):
    assert campaign.findings(seed, "far limits") == []


@pytest.mark.parametrize("seed", [52500, 92956])
def test_a_plan_that_stalls_near_convergence_still_keeps_its_limits(seed):
    assert campaign.findings(seed, "huge noise") == []


def test_a_row_whose_variance_is_lost_to_rounding_is_still_held():
    assert campaign.findings(73602, "weights apart") == []


def test_a_row_that_lost_its_site_is_not_taken_for_one_that_no_control_moves():
    assert campaign.findings(130191, "weights apart") == []
