import numpy as np
import pytest
from support import LENS, OVERHEAD

from grasp_suck.cell.kinematics import DOWN, make_pose, rotation
from grasp_suck.errors import InputError
from grasp_suck.perception.calibration import BOARD, View, calibrate


def views(slip=0.0, lean=0.3, count=12):
    rng, points, found = np.random.default_rng(0), BOARD.getChessboardCorners().astype(float), []
    for _ in range(count):
        turn = (
            rotation(0, lean * rng.uniform(-1, 1))
            @ rotation(1, lean * rng.uniform(-1, 1))
            @ rotation(2, rng.uniform(-1, 1))
        )
        flange = make_pose(turn @ DOWN, OVERHEAD[:3, 3] - (0, 0, 0.3) + rng.uniform(-0.04, 0.04, 3))
        board = (
            np.linalg.inv(OVERHEAD)
            @ flange
            @ make_pose(np.eye(3), (-0.08, -0.06, 0.1) + rng.normal(0, slip, 3))
        )
        seen = (points @ board[:3, :3].T + board[:3, 3]) @ LENS.matrix.T
        found.append(View(flange, board, points, seen[:, :2] / seen[:, 2:]))
    return found


def test_exact_views_give_the_exact_pose():
    assert calibrate(views(), LENS).T_base_camera == pytest.approx(OVERHEAD, abs=1e-5)


@pytest.mark.parametrize(
    ("flaw", "cause"),
    [
        ({"slip": 0.004}, "fit is poor"),
        ({"lean": 0.0}, "two different axes"),
        ({"count": 5}, "5 views"),
    ],
)
def test_a_poor_fit_is_refused(flaw, cause):
    with pytest.raises(InputError, match=cause):
        calibrate(views(**flaw), LENS)
