"""The real algorithms, for a few small updates."""

from functools import partial

import pytest

pytest.importorskip("stable_baselines3")

import gymnasium
import pandas as pd
import torch
from stable_baselines3 import A2C, DQN, PPO, SAC, TD3
from stable_baselines3.common.callbacks import StopTrainingOnMaxEpisodes
from stable_baselines3.common.env_util import make_vec_env
from stable_baselines3.common.logger import configure
from stable_baselines3.common.vec_env import DummyVecEnv, VecNormalize

import collapsescope
from collapsescope.app.callbacks import sb3_recording
from collapsescope.callbacks import SB3Callback

ROLLOUT = 32


class Scripted(gymnasium.Env):
    """An episode is one step, and pays 1 until `falls_at`. The observation is always 5."""

    observation_space = gymnasium.spaces.Box(0, 9, (1,))
    action_space = gymnasium.spaces.Discrete(3)

    def __init__(self, falls_at=float("inf")):
        self.left = falls_at

    def reset(self, *, seed=None, options=None):
        return self.observation_space.low + 5, {}

    def step(self, action):
        self.left -= 1
        return self.reset()[0], float(self.left >= 0), True, False, {}


class Bandit(Scripted):
    def step(self, action):
        return self.reset()[0], float(action == 0), True, False, {}


def bandit():
    return make_vec_env(Bandit, 8)


def lake():
    return make_vec_env("FrozenLake-v1", 8)


def ppo(env, **settings):
    small = {"batch_size": ROLLOUT, "n_epochs": 1, "policy_kwargs": {"net_arch": [8]}, "seed": 0}
    return PPO("MlpPolicy", env, n_steps=ROLLOUT // env.num_envs, device="cpu", **small | settings)


def weights(model):
    return torch.cat([each.detach().flatten() for each in model.policy.parameters()])


@pytest.fixture(autouse=True, scope="module")
def one_thread():
    threads = torch.get_num_threads()
    torch.set_num_threads(1)
    yield
    torch.set_num_threads(threads)


@pytest.fixture(scope="module")
def narrowed(tmp_path_factory):
    """Rewarded for one action of three, the policy comes to take no other."""
    callback = SB3Callback(tmp_path_factory.mktemp("run"))
    ppo(bandit(), learning_rate=0.02).learn(30 * ROLLOUT, callback)
    return callback


@pytest.mark.parametrize("env", ["FrozenLake-v1", "Pendulum-v1"])
def test_it_logs_what_the_trainer_measures_and_changes_no_weight(env, tmp_path, caplog):
    model, callback = ppo(make_vec_env(env, 8)), SB3Callback(tmp_path / "run")
    model.set_logger(configure(str(tmp_path), ["csv"]))
    model.learn(12 * ROLLOUT, callback, log_interval=2)
    theirs, ours = pd.read_csv(tmp_path / "progress.csv"), pd.read_csv(callback.log)
    assert list(ours.step) == list(theirs["time/total_timesteps"])
    assert list(ours.entropy) == pytest.approx(list(-theirs["train/entropy_loss"]))
    assert theirs["collapsescope/verdict"].iloc[-1] == 0
    assert caplog.messages == []
    assert torch.equal(weights(model), weights(ppo(make_vec_env(env, 8)).learn(12 * ROLLOUT)))


def test_a_break_stops_the_run_and_leaves_a_checkpoint_from_before_it(tmp_path, caplog):
    fall = 20 * ROLLOUT
    model = ppo(make_vec_env(partial(Scripted, fall // 8), 8))
    model.set_logger(configure(str(tmp_path), ["csv"]))
    callback = SB3Callback(tmp_path / "run", stop=True)
    model.learn(200 * ROLLOUT, callback)
    decision = callback.monitor.decision
    assert (decision.course, decision.broke_at) == ("broken", fall + ROLLOUT)
    assert model.num_timesteps < 3 * fall
    assert pd.read_csv(tmp_path / "progress.csv")["collapsescope/course"].iloc[-1] == 3
    assert PPO.load(callback.best_checkpoint).num_timesteps == decision.best_step <= fall
    assert str(callback.best_checkpoint) in caplog.text
    assert len(list(callback.folder.glob("checkpoints/*"))) == 2


def test_the_best_checkpoint_of_a_level_reward_is_the_last(tmp_path):
    callback = SB3Callback(tmp_path)
    ppo(make_vec_env(Scripted, 8)).learn(20 * ROLLOUT, callback)
    assert callback.monitor.decision.best_step is None
    assert PPO.load(callback.best_checkpoint).num_timesteps == 20 * ROLLOUT


def test_a_checkpoint_written_late_holds_the_weights_of_its_own_step(narrowed):
    step = sb3_recording.saved_steps(narrowed.folder)[0]
    assert step == collapsescope.audit(narrowed.log).worst.best_step < 30 * ROLLOUT
    # A step's rollout is played before the update that learns from it.
    then = ppo(bandit(), learning_rate=0.02).learn(step - ROLLOUT)
    saved = PPO.load(sb3_recording.model_file(narrowed.folder, step), device="cpu")
    assert torch.equal(weights(saved), weights(then))


def test_with_little_memory_the_best_step_outlasts_the_others(tmp_path, monkeypatch):
    monkeypatch.setattr(sb3_recording, "HELD_BYTES", 1)
    model = ppo(lake()).learn(0)
    checkpoints = sb3_recording.Checkpoints(tmp_path, model)
    for model.num_timesteps in range(1, 41):
        checkpoints.take(best_step=7 if model.num_timesteps > 7 else None)
    checkpoints.write(best_step=7, broke_at=None)
    assert sb3_recording.saved_steps(tmp_path) == [7, 40]
    checkpoints.write(best_step=20, broke_at=21)
    assert sb3_recording.saved_steps(tmp_path) == [7, 40]


def test_no_fault_of_ours_ends_training(tmp_path, caplog, monkeypatch):
    (tmp_path / "file").touch()
    monkeypatch.setattr(collapsescope.Monitor, "step", lambda *_: 1 / 0)
    model = ppo(lake()).learn(5 * ROLLOUT, SB3Callback(tmp_path / "file/run"))
    assert model.num_timesteps == 5 * ROLLOUT
    assert caplog.text.count("training goes on: division by zero") == 1


def off_policy(algorithm, env):
    small = {"buffer_size": 500, "batch_size": 8, "policy_kwargs": {"net_arch": [8]}, "seed": 0}
    return algorithm("MlpPolicy", env, train_freq=5, device="cpu", **small)


def test_dqn_gets_a_row_for_ten_episodes_and_changes_no_weight(tmp_path):
    env, callback = make_vec_env("CartPole-v1"), SB3Callback(tmp_path)
    model = off_policy(DQN, env).learn(2000, callback)
    returns, log = env.envs[0].get_episode_rewards(), pd.read_csv(callback.log)
    means = [sum(returns[at : at + 10]) / 10 for at in range(0, len(returns) - 9, 10)]
    assert list(log.reward) == pytest.approx(means)
    decision = callback.monitor.decision
    assert decision.verdict is None
    assert decision.course is not None
    assert collapsescope.audit(callback.log).worst.course == decision.course
    assert torch.equal(weights(model), weights(off_policy(DQN, "CartPole-v1").learn(2000)))
    with pytest.raises(collapsescope.InputError, match="Trials are for PPO and A2C"):
        callback.trial(lake, {})


@pytest.mark.parametrize("algorithm", [DQN, SAC, TD3])
def test_a_break_in_the_reward_alone_stops_the_run(algorithm, tmp_path):
    def model():
        env = Scripted(falls_at=300)
        if algorithm is not DQN:
            env.action_space = gymnasium.spaces.Box(-1, 1, (1,))
        return off_policy(algorithm, env)

    callback = SB3Callback(tmp_path, stop=True)
    stopped = model().learn(2000, callback)
    decision = callback.monitor.decision
    assert (decision.course, decision.action, decision.broke_at) == ("broken", "roll_back", 310)
    assert stopped.num_timesteps < 400
    saved = algorithm.load(callback.best_checkpoint, device="cpu")
    assert 100 < saved.num_timesteps <= 300
    then = model().learn(2000, StopTrainingOnMaxEpisodes(saved.num_timesteps))
    assert torch.equal(weights(saved), weights(then))
    if algorithm is SAC:
        assert torch.equal(saved.log_ent_coef, then.log_ent_coef)
    stopped_at = stopped.num_timesteps
    stopped.learn(100, SB3Callback(tmp_path, stop=True), reset_num_timesteps=False)
    assert stopped.num_timesteps == stopped_at + 1


def test_a_run_with_neither_entropy_nor_reward_is_told_so(tmp_path, caplog):
    off_policy(DQN, DummyVecEnv([Scripted])).learn(50, SB3Callback(tmp_path))
    assert "wrap the environment in VecMonitor" in caplog.text


def test_a_used_folder_loses_nothing(tmp_path):
    def steps(folder=tmp_path):
        return list(pd.read_csv(folder / "log.csv").step // ROLLOUT)

    model, callback = ppo(lake()), SB3Callback(tmp_path)
    for number in range(1, 6):
        model.learn(ROLLOUT, callback, reset_num_timesteps=False)
        model.save(tmp_path / f"own_{number}")
    assert steps() == [2, 3, 4, 5]
    back = PPO.load(tmp_path / "own_3", lake())
    back.learn(3 * ROLLOUT, SB3Callback(tmp_path), reset_num_timesteps=False)
    assert (steps(), steps(tmp_path / "earlier_1")) == ([2, 3, 5, 6], [2, 3, 4, 5])
    ppo(lake()).learn(2 * ROLLOUT, SB3Callback(tmp_path))
    assert (steps(), sb3_recording.saved_steps(tmp_path)) == ([2], [2 * ROLLOUT])
    assert 6 * ROLLOUT in sb3_recording.saved_steps(tmp_path / "earlier_2")


def test_the_runner_branches_real_trials(narrowed, tmp_path):
    fixes = {"bonus": {"ent_coef": 10.0, "learning_rate": 0.1}}
    trial, out = narrowed.trial(bandit, fixes), tmp_path / "trials.csv"
    collapsescope.run_trials(narrowed.log, trial, fixes, out=out, max_trials=4)
    entropy = pd.read_csv(out).groupby("intervention").entropy.max()
    assert entropy["bonus"] > 3 * entropy["control"]
    assert len(collapsescope.audit(narrowed.log, trials=out).to_dict()["runs"][0]["recovery"]) == 2


def test_a_trial_follows_its_seed_and_takes_a_function(narrowed):
    fixes = {"reset": lambda model: model.policy.action_net.reset_parameters()}
    trial = SB3Callback(narrowed.folder).trial(bandit, fixes, algorithm=PPO)
    run = partial(trial, step=30 * ROLLOUT, intervention="reset", steps=2)
    rows = run(seed=1)
    assert [row["step"] for row in rows] == [31 * ROLLOUT, 32 * ROLLOUT]
    assert rows[0]["entropy"] > 0.3
    assert rows == run(seed=1) != run(seed=2)


def test_a_trial_keeps_the_runs_spacing_schedule_and_normalisation(tmp_path):
    def make_env():
        return VecNormalize(make_vec_env(Scripted, 2))

    callback, loaded = SB3Callback(tmp_path), []
    model = A2C("MlpPolicy", make_env(), learning_rate=lambda left: left / 100, device="cpu")
    model.learn(400, [callback, StopTrainingOnMaxEpisodes(41)], log_interval=4)
    trial = callback.trial(make_env, {"look": loaded.append})
    rows = trial(step=80, intervention="look", seed=0, steps=2)
    assert [row["step"] for row in rows] == [120, 160]
    assert loaded[0].policy.optimizer.param_groups[0]["lr"] == pytest.approx((1 - 160 / 400) / 100)
    assert loaded[0].get_vec_normalize_env().obs_rms.count > 160


@pytest.mark.parametrize(
    ("make_env", "fixes", "step", "message"),
    [
        (bandit, {"fix": {"entropy_coef": 1}}, 960, "It can set .*ent_coef"),
        (bandit, {"fix": 0.1}, 960, "must be settings"),
        (bandit, {"fix": {}}, 961, "no checkpoint.*960"),
        (Bandit, {"fix": {}}, 960, "had 8 environments"),
        (lambda: VecNormalize(bandit()), {"fix": {}}, 960, "VecNormalize"),
    ],
)
def test_a_trial_that_would_mislead_is_refused(narrowed, make_env, fixes, step, message):
    with pytest.raises(collapsescope.InputError, match=message):
        narrowed.trial(make_env, fixes)(step=step, intervention="fix", seed=0, steps=2)


def test_a_stopped_run_goes_on_only_once_approved(tmp_path):
    model = ppo(make_vec_env(partial(Scripted, 20 * ROLLOUT // 8), 8))
    callback = SB3Callback(tmp_path, stop=True)
    model.learn(200 * ROLLOUT, callback)
    stopped_at = callback.monitor.decision.judged_at
    for again in (callback, SB3Callback(tmp_path, stop=True)):
        model.learn(5 * ROLLOUT, again, reset_num_timesteps=False)
        assert model.num_timesteps < stopped_at + ROLLOUT
    approved = SB3Callback(tmp_path, stop=True, approved=stopped_at)
    model.learn(5 * ROLLOUT, approved, reset_num_timesteps=False)
    assert model.num_timesteps > stopped_at + 5 * ROLLOUT
