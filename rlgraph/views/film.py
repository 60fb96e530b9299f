"""An episode as the environment draws it: in a window, or as a GIF of bounded size."""

import io
import os
import sys
from collections.abc import Callable, Iterable, Iterator
from contextlib import closing, contextmanager
from functools import partial

import gymnasium
import numpy as np
from PIL import Image

from rlgraph.errors import RunError, UsageError, import_extra, install_hint
from rlgraph.user_code import users_traceback
from rlgraph.views.episode import Episode

MAX_FRAMES, MAX_SIDE = 300, 600
# Milliseconds a frame. Browsers slow down anything shorter; longer would look like slides.
SHORTEST, LONGEST = 20, 100
DEFAULT_FPS = 30
NO_DISPLAY = "With no display, MuJoCo needs MUJOCO_GL=egl, or OSMesa and MUJOCO_GL=osmesa."
Draw = Callable[[], np.ndarray]  # gives the present frame; one that is left out is never drawn

# Gymnasium starts all of pygame, which would greet, and complain of a missing sound card or screen.
os.environ.setdefault("PYGAME_HIDE_SUPPORT_PROMPT", "1")
os.environ.setdefault("SDL_AUDIODRIVER", "dummy")
if sys.platform == "linux" and not (os.getenv("DISPLAY") or os.getenv("WAYLAND_DISPLAY")):
    os.environ.setdefault("SDL_VIDEODRIVER", "dummy")


@contextmanager
def filming(episode: Episode) -> Iterator[tuple[Iterator[Draw], float]]:
    """The picture after each step, and how many of them make a second."""
    try:
        env = episode.experiment.environment.make(render_mode="rgb_array")
    except UsageError as error:
        problem = f'the environment must take render_mode="rgb_array": {error}'
        raise UsageError(f"{problem}\nrlgraph plot shows an episode without that.") from None
    with closing(env):
        fps = env.metadata.get("render_fps") or DEFAULT_FPS
        yield (partial(_frame, env) for _ in episode.steps(env)), fps


def _frame(env: gymnasium.Env) -> np.ndarray:
    try:
        drawn = env.render()
    except gymnasium.error.DependencyNotInstalled:
        raise UsageError(f"drawing this environment needs pygame; {install_hint('play')}") from None
    except NotImplementedError:
        raise UsageError("the environment has no render method; try rlgraph plot") from None
    except Exception as error:
        if "OpenGL" in str(error):
            raise UsageError(f"the environment's render failed: {error}\n{NO_DISPLAY}") from None
        raise RunError(f"the environment's render failed:\n{users_traceback(error)}") from error
    if drawn is None:
        raise UsageError('the environment drew nothing; make it with render_mode="rgb_array"')
    frame = np.asarray(drawn)
    if frame.ndim != 3 or frame.shape[2] not in (3, 4) or frame.dtype.kind not in "iu":
        raise UsageError("the environment's render must return height × width × 3 bytes")
    return frame[..., :3].astype(np.uint8)


def gif(frames: Iterable[Draw], fps: float) -> bytes:
    """The whole episode: whenever there are too many frames, every second one goes."""
    kept: list[Image.Image] = []
    stride = 1
    for i, draw in enumerate(frames):
        if i % stride == 0 and len(kept) == MAX_FRAMES:
            kept, stride = kept[::2], stride * 2
        if i % stride == 0:
            kept.append(_shrunk(draw()))
    duration = min(max(round(1000 * stride / fps, -1), SHORTEST), LONGEST)
    file = io.BytesIO()
    kept[0].save(file, "GIF", save_all=True, append_images=kept[1:], duration=duration, loop=0)
    return file.getvalue()


def _shrunk(frame: np.ndarray) -> Image.Image:
    image = Image.fromarray(frame)
    image.thumbnail((MAX_SIDE, MAX_SIDE))
    if (counted := image.getcolors(256)) is None:
        return image.quantize(method=Image.Quantize.FASTOCTREE)
    # Colours that fit a palette stay exact, so what does not move is stored only once. Pillow's
    # exact methods are far slower than this table.
    palette = np.array(sorted(colour for _, colour in counted), np.uint8)
    numbers = np.empty(1 << 24, np.uint8)
    np.put(numbers, np.dot(palette, [1, 1 << 8, 1 << 16]), np.arange(len(palette)))
    pixels = np.frombuffer(image.tobytes("raw", "RGBX"), "<u4") & 0xFFFFFF
    indexed = Image.frombytes("P", image.size, numbers.take(pixels))
    indexed.putpalette(palette.tobytes())
    return indexed


def has_display() -> bool:
    if os.getenv("SDL_VIDEODRIVER") == "dummy":
        return False
    display = import_extra("pygame", "play").display
    try:
        display.init()
    except RuntimeError:  # pygame's own error is one.
        return False
    return display.get_driver() != "offscreen"


def show(frames: Iterable[Draw], fps: float, title: str) -> None:
    """Until the episode ends, the window is closed or Escape is pressed."""
    pygame = import_extra("pygame", "play")
    pygame.display.init()
    pygame.display.set_caption(title)
    clock, window = pygame.time.Clock(), None
    try:
        for draw in frames:
            surface = pygame.surfarray.make_surface(draw().swapaxes(0, 1))
            window = window or pygame.display.set_mode(surface.get_size())
            window.blit(surface, (0, 0))
            pygame.display.flip()
            if pygame.event.get(pygame.QUIT) or any(
                event.type == pygame.KEYDOWN and event.key == pygame.K_ESCAPE
                for event in pygame.event.get(exclude=pygame.QUIT)
            ):
                return
            clock.tick(fps)
    finally:
        pygame.display.quit()
