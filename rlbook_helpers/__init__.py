"""What the course's notebooks import: environments, tile coding, checks, plots and widgets.

Importing it registers the course's environments with Gymnasium, under names that begin with `rlbook/`.
"""

from rlbook_helpers import envs
from rlbook_helpers.probes import ScriptedEnv
from rlbook_helpers.progress import progress, training
from rlbook_helpers.replay import replay
from rlbook_helpers.tiling import IHT, TileCoder, tiles

__all__ = ["IHT", "ScriptedEnv", "TileCoder", "envs", "progress", "replay", "tiles", "training"]
