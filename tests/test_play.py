import io

import numpy as np
import pytest
from PIL import Image, ImageSequence
from typer.testing import CliRunner

import rlgraph
from rlgraph.cli import app
from rlgraph.errors import RunError, UsageError
from rlgraph.views import film
from rlgraph.views.episode import Episode

DOORS = '''
import gymnasium
import numpy as np


class Doors(gymnasium.Env):
    """One door of three is open, as only `info` tells. The picture is a bar that grows."""

    metadata = {"render_modes": ["rgb_array"], "render_fps": 20}
    observation_space = gymnasium.spaces.Box(0, 1, (1,))
    action_space = gymnasium.spaces.Discrete(3)

    def __init__(self, length=6, picture="bar", render_mode=None):
        self.length, self.picture = length, picture

    def reset(self, seed=None, options=None):
        self.t = 0
        return np.zeros(1, "f"), {"open": np.arange(3) == 0}

    def step(self, action):
        reward = float(action == self.t % 3)
        self.t += 1
        info = {"open": np.arange(3) == self.t % 3}
        return np.zeros(1, "f"), reward, self.t == self.length, False, info

    def render(self):
        bar = np.zeros((4, 20, 3), np.uint8)
        bar[:, : self.t] = 255
        if self.picture == "blind":
            raise RuntimeError("an OpenGL platform library has not been loaded")
        return {"bar": bar, "grey": bar[..., 0], "none": None}[self.picture]
'''


def play(*arguments):
    return CliRunner().invoke(app, ["play", *map(str, arguments)], catch_exceptions=False).stdout


def bars(file):
    with Image.open(file) as image:
        rows = [np.array(x.convert("L"))[0] for x in ImageSequence.Iterator(image)]
    return [int((row > 127).sum()) for row in rows]


@pytest.fixture(scope="module")
def doors(tmp_path_factory):
    folder = tmp_path_factory.mktemp("doors")
    (folder / "doors.py").write_text(DOORS)
    env = {"id": f"{folder}/doors.py:Doors", "action_mask": "info.open"}
    spec = {"env": env, "algorithm": "dqn", "train": {"steps": 10}, "evaluate": False}
    return rlgraph.train(spec, folder / "run").folder


def test_a_gif_shows_each_step_and_obeys_a_mask_from_info(doors, tmp_path):
    assert "return 6 in 6 steps" in play(doors, "-o", tmp_path / "a.gif")
    assert bars(tmp_path / "a.gif") == [1, 2, 3, 4, 5, 6]
    with Image.open(tmp_path / "a.gif") as image:
        assert image.info["duration"] == 50


def test_another_setting_and_an_endless_episode(doors, tmp_path):
    settings = ["--set", "env.kwargs.length=-1", "--set", "evaluate.max_steps=9"]
    play(doors, "-o", tmp_path / "a.gif", *settings)
    assert bars(tmp_path / "a.gif") == list(range(1, 10))


def test_an_episode_is_the_one_that_eval_plays(tmp_path):
    spec = {"env": "Pendulum-v1", "algorithm": "a2c", "train": {"steps": 80}, "evaluate": False}
    spec["preprocess"] = {"recent": {"input": "obs", "layers": [{"stack": 2}]}}
    run = rlgraph.train(spec, tmp_path)

    def total(**options):
        episode = Episode(run, seed=7, **options)
        return sum(x.reward for x in episode.steps(episode.experiment.environment.make()))

    assert total() == pytest.approx(rlgraph.evaluate(run, 1, seed=7).returns[0], rel=1e-5)
    assert total(sample=True) == total(sample=True) != total()
    play(run.folder, "-o", tmp_path / "a.gif", "--set", "env.time_limit=4")
    assert len(bars(tmp_path / "a.gif")) == 4


@pytest.mark.parametrize(("length", "stride"), [(1, 1), (10, 1), (11, 2), (20, 2), (75, 8)])
def test_a_long_episode_is_thinned_evenly(monkeypatch, length, stride):
    monkeypatch.setattr(film, "MAX_FRAMES", 10)
    rows = (255 * (np.arange(100) < i).astype(np.uint8) for i in range(length))
    frames = (np.tile(row[None, :, None], (2, 1, 3)).copy for row in rows)
    assert bars(io.BytesIO(film.gif(frames, 30))) == list(range(0, length, stride))


def test_frames_that_are_left_out_are_not_drawn(monkeypatch):
    monkeypatch.setattr(film, "MAX_FRAMES", 10)
    drawn = []
    film.gif([lambda: drawn.append(None) or np.zeros((2, 2, 3), np.uint8)] * 80, 30)
    assert len(drawn) == 10 + 5 + 5 + 5


def test_without_a_display_it_writes_a_gif(doors, monkeypatch):
    monkeypatch.setenv("SDL_VIDEODRIVER", "dummy")
    assert str(doors / "play.gif") in play(doors)
    assert len(bars(doors / "play.gif")) == 6


def test_the_window_shows_frames_until_it_is_closed(monkeypatch):
    monkeypatch.setenv("SDL_VIDEODRIVER", "dummy")
    pygame, seen = pytest.importorskip("pygame"), []

    def frames():
        for i in range(10):
            yield np.full((4, 6, 3), i, np.uint8).copy
            seen.append(pygame.display.get_surface().get_at((5, 3)).r)
            if i == 2:
                pygame.event.post(pygame.event.Event(pygame.QUIT))

    film.show(frames(), 1000, "title")
    assert seen == [0, 1, 2]


@pytest.mark.parametrize(
    ("name", "option", "error", "message"),
    [
        ("a.mp4", "--seed=0", UsageError, r"must end in \.gif"),
        ("a.gif", "--sample", UsageError, "does not sample"),
        ("a.gif", "--set=env.kwargs.picture=grey", UsageError, "height × width × 3"),
        ("a.gif", "--set=env.kwargs.picture=none", UsageError, "drew nothing.*render_mode"),
        ("a.gif", "--set=env.kwargs.picture=blind", UsageError, "MUJOCO_GL=egl"),
        ("a.gif", "--set=env.kwargs.picture=other", RunError, r"(?s)doors\.py.*KeyError"),
    ],
)
def test_a_failure_is_explained_and_keeps_the_file(doors, tmp_path, name, option, error, message):
    (tmp_path / name).write_text("earlier")
    with pytest.raises(error, match=message):
        play(doors, "-o", tmp_path / name, option)
    assert (tmp_path / name).read_text() == "earlier"
