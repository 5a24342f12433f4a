"""Get the physics engine of the Lunar Lander where it is missing, as in Colab."""

import importlib.util
import subprocess
import sys
import warnings


def need_box2d() -> None:
    """Call this before making a lander. It installs Box2D alone: Gymnasium's extra would replace Colab's pygame."""
    if importlib.util.find_spec("Box2D") is None:
        print("Installing Box2D, the lander's physics engine.")
        subprocess.run([sys.executable, "-m", "pip", "install", "--quiet", "box2d>=2.3.10"], check=True)
        importlib.invalidate_caches()
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # Box2D and pygame warn of things that only their makers can change
        importlib.import_module("gymnasium.envs.box2d")
