import math

import numpy as np
import pytest
import torch
from support import CONFIG, an_attempt, blocks

from grasp_suck.actions import Outcome, Situation
from grasp_suck.learning.geometry.survey import Survey
from grasp_suck.learning.geometry.sweep import Sweeper
from grasp_suck.learning.models import load_model
from grasp_suck.learning.online import OnlineAgent
from grasp_suck.learning.policy import action_values, sweeper_for
from grasp_suck.pictures import decision_picture

pytestmark = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a CUDA device")
ON_GPU = CONFIG.changed({"learning": {"device": "cuda"}})
HEAP = blocks((0, 0, 0.16, 0.04, 0.03, 0.5), (0.13, 0.12, 0.08, 0.1, 0.05, 0.1))


@pytest.mark.parametrize("mounted", ["bag_cup", "gripper"])
def test_the_gpu_opens_and_values_the_actions_that_the_cpu_does(mounted):
    if sweeper_for(torch.device("cuda")) is Sweeper:
        pytest.skip("needs the cuda extra")
    survey = Survey(Situation(HEAP, mounted), CONFIG)
    cpu, gpu = (action_values(load_model(None, each), survey) for each in (CONFIG, ON_GPU))
    assert cpu.keys() == gpu.keys()
    for head, own in gpu.items():
        assert own.options.features.is_cuda
        assert np.array_equal(own.options.rows, cpu[head].options.rows)
        assert np.quantile(abs(own.probability - cpu[head].probability), 0.99) < 0.02
        assert np.quantile(abs(own.q - cpu[head].q), 0.99) < 0.2


def test_a_run_learns_on_the_gpu_and_goes_on_on_either_processor(run):
    agent = OnlineAgent(run, ON_GPU, None, 0)
    situation = an_attempt().before
    before = agent.decide(situation)[1]["bag_cup"].probability.max()
    for _ in range(30):
        agent.remember(an_attempt(Outcome.FAILURE))
    agent.finish()
    action, values = agent.decide(situation)
    assert values["bag_cup"].probability.max() < before and not agent.learner.rejected
    assert agent.learner.memory.entries[0].samples[0].crop.is_cuda
    assert decision_picture(situation, action, values, CONFIG).ndim == 3
    for config in (ON_GPU, CONFIG):
        assert math.isfinite(OnlineAgent(run, config, None, 0).learner.update())
