"""--risk, --json and --plot, and pathep reproduce."""

import io
import json
import re
import sys

import pytest

import pathep as pe
from pathep import _progress
from pathep.commands import main

pytest.importorskip("matplotlib")


def is_picture(path):
    return path.read_bytes().startswith(b"\x89PNG") and path.stat().st_size > 10_000


def test_run_certifies_and_reports_what_the_library_gives(capsys, tmp_path):
    command = "run fixed --risk 0.2 --episodes 100 --seed 4 --json --plot"
    assert main([*command.split(), str(tmp_path / "run.png")]) == 0
    report = json.loads(capsys.readouterr().out)
    task = pe.tasks.get("fixed")
    run = pe.simulate(pe.EP(task.problem, margin=report["margin"]), task.x0, episodes=100, seed=4)
    assert (report["failures"], report["mean_cost"]) == (run.failures, run.mean_cost)
    assert report["certificate"]["risk_bound"] <= 0.2
    assert is_picture(tmp_path / "run.png")


def test_an_unreachable_risk_is_an_exit_status_and_no_traceback(capsys):
    assert main(["run", "funnel", "--risk", "0.01", "--json"]) == 1
    output = capsys.readouterr()
    assert json.loads(output.out)["unreachable"]["best_risk"] > 0.01
    assert "constraints[0]" in output.err


def test_compare(capsys, tmp_path):
    command = "compare slalom --episodes 4 --samples 200 --guided-samples 50 --json --plot"
    assert main([*command.split(), str(tmp_path / "compare.png")]) == 0
    report = json.loads(capsys.readouterr().out)
    assert report["controllers"][0]["name"] == "EP"
    assert {row["episodes"] for row in report["controllers"]} == {4}
    assert "FixedWalls" in report["not_applicable"]
    assert is_picture(tmp_path / "compare.png")


@pytest.mark.parametrize("name", ["picture.doc", "picture", "missing/picture.png"])
def test_a_bad_plot_file_is_refused_before_the_work(capsys, tmp_path, name):
    assert main(["run", "fixed", "--episodes", "100000000", "--plot", str(tmp_path / name)]) == 2
    assert "--plot" in capsys.readouterr().err


def test_reproduce_writes_each_table_beside_the_papers(tmp_path, monkeypatch):
    terminal = io.StringIO()
    terminal.isatty = lambda: True
    monkeypatch.setattr(sys, "stderr", terminal)
    monkeypatch.setattr(_progress, "_PATIENCE", 0)
    parts = ["box", "box-variations", "ball", "throws"]
    assert main(["reproduce", str(tmp_path), "--quick", "--only", *parts]) == 0

    assert all(is_picture(tmp_path / f"figure{number}.png") for number in (1, 2, 4))
    box, ball, throws = ((tmp_path / f"table{n}.md").read_text("utf-8") for n in (1, 2, 3))
    task = pe.tasks.get("ramp")
    run = pe.simulate(pe.EP(task.problem, margin=0), task.x0, episodes=5, seed=0)
    assert re.search(rf"ramp +\| EP .* {run.mean_cost:.2f} ± .*\| 1\.83", box)
    assert re.search(r"Paper: EP .*1037", ball)
    assert "3034, 19" in throws
    shown = [int(percent) for percent in re.findall(r"\] (\d+)%", terminal.getvalue())]
    assert shown == sorted(shown)
    assert shown[-1] == 100
