"""The arm's plots, its animation and its commands."""

import numpy as np
import pytest
from matplotlib.figure import Figure
from PIL import Image

import pathep as pe
from pathep.commands import main

ARM, PATH = pe.arm.Arm([1, 1]), [[0, 0], [0.5, 0.5], [np.pi / 2, 0]]


def test_poses_darken_with_time():
    ax = pe.plot.arm_poses(ARM, PATH, [pe.Disc([2, 2], 0.1)], target=[0, 2], ax=Figure().subplots())
    poses = ax.lines[-3:]
    np.testing.assert_allclose([line.get_xydata() for line in poses], ARM.points(PATH))
    assert [line.get_color()[0] for line in poses] == [0.85, 0.425, 0]
    assert len(ax.patches) == 1


def test_each_joint_has_a_line_of_angles():
    ax = pe.plot.arm_angles(ARM, PATH, ax=Figure().subplots())
    np.testing.assert_array_equal([line.get_ydata() for line in ax.lines], np.transpose(PATH))


def test_the_animation_ends_at_the_last_pose(tmp_path):
    ax = Figure((2, 2)).subplots()
    pe.plot.arm_animation(ARM, PATH, frames=4, ax=ax).save(tmp_path / "arm.gif", "pillow")
    with Image.open(tmp_path / "arm.gif") as film:
        assert film.n_frames == 4
    np.testing.assert_allclose(ax.lines[-1].get_xydata(), ARM.points(PATH[-1]))


def test_a_path_for_another_arm_is_refused():
    with pytest.raises(ValueError, match="path"):
        pe.plot.arm_poses(ARM, [[0, 0, 0]])


def test_the_demonstration_runs_every_method(tmp_path, capsys):
    assert main(["arm", "--plot", str(tmp_path / "arm.png")]) == 0
    rows = [line.split()[:2] for line in capsys.readouterr().out.splitlines()[1:]]
    assert [method for method, _ in rows] == list(pe.arm.METHODS)
    assert rows[0] == ["ep", "OK"]
    assert (tmp_path / "arm.png").stat().st_size > 0


def test_a_failed_plan_is_the_exit_status():
    assert main(["arm", "slot", "--method", "importance"]) == 1


def test_the_figures_are_reproduced(tmp_path):
    assert main(["reproduce", str(tmp_path), "--only", "arm"]) == 0
    assert {path.name for path in tmp_path.iterdir()} == {f"arm-{m}.png" for m in pe.arm.METHODS}
