"""The interactive parts of the chapters, on core ipywidgets. Each leaves a still picture where widgets cannot run."""

import base64
import html
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import gymnasium as gym
import ipywidgets
from IPython.display import display
from PIL import Image

from rlbook_helpers.plots.canvas import as_png
from rlbook_helpers.replay import encode


def explore(draw: Callable[..., object], start: Mapping[str, Any] | None = None, **settings: Sequence[Any]) -> None:
    """Give each setting a control, and show the figure that `draw(**values)` makes for the values chosen.

    A setting is a list of choices: numbers get a slider and words get buttons. Each begins at its value in `start`,
    or else at its first choice.
    """
    controls = {
        name: _control(name, list(choices), (start or {}).get(name, choices[0])) for name, choices in settings.items()
    }
    _figure_with(controls, list(controls.values()), draw)


def step_through(draw: Callable[[int], object], steps: int, name: str = "step", start: int = 0) -> None:
    """Show the figure that `draw(n)` makes for n = 0, 1, ..., steps - 1, with a slider and a button to play them."""
    slider = ipywidgets.IntSlider(start, min=0, max=steps - 1, description=name)
    player = ipywidgets.Play(value=start, min=0, max=steps - 1, interval=600)
    ipywidgets.link((player, "value"), (slider, "value"))
    _figure_with({"n": slider}, [ipywidgets.HBox([player, slider])], lambda n: draw(n))


def play(env: gym.Env, actions: Sequence[str] | None = None, seed: int | None = None) -> None:
    """Be the agent: one button an action. `env` must be made with `render_mode="ansi"` or `"rgb_array"`."""
    if env.render_mode not in ("ansi", "rgb_array"):
        raise ValueError('To play, make the environment with render_mode="ansi" or render_mode="rgb_array".')
    buttons = [ipywidgets.Button(description=name) for name in actions or env.get_wrapper_attr("action_names")]
    again, status = ipywidgets.Button(description="start again", button_style="info"), ipywidgets.Label()
    pictured = env.render_mode == "rgb_array"
    view = ipywidgets.Image(format="png", layout={"align_self": "flex-start"}) if pictured else ipywidgets.HTML()
    rewards: list[float] = []

    def refresh(news: str, over: bool = False) -> None:
        scene: Any = env.render()
        view.value = encode(Image.fromarray(scene), "PNG") if pictured else f"<pre>{html.escape(scene)}</pre>"
        status.value = f"Steps: {len(rewards)}. Total reward: {sum(rewards):.4g}. {news}"
        for button in buttons:
            button.disabled = over

    def restart(_: object = None, seed: int | None = None) -> None:
        env.reset(seed=seed)
        rewards.clear()
        refresh("Choose an action.")

    def act(button: ipywidgets.Button) -> None:
        if not button.disabled:  # a quick second click can arrive after the episode's end
            _, reward, terminated, truncated, _ = env.step(buttons.index(button))
            rewards.append(float(reward))
            ending = " The episode is over." if terminated else " Time is up." if truncated else ""
            refresh(f"That step gave {rewards[-1]:+.3g}.{ending}", terminated or truncated)

    for button in buttons:
        button.on_click(_reporting(act, status, clear=False))
    again.on_click(restart)
    restart(seed=seed)
    row = ipywidgets.HBox([*buttons, again], layout={"flex_flow": "row wrap"})
    still = f"{'' if pictured else env.render()}\n(Run this cell in a live notebook to play.)".strip()
    _show(ipywidgets.VBox([view, row, status]), still, bytes(view.value) if pictured else None)


def _figure_with(controls: Mapping[str, ipywidgets.Widget], rows: list[Any], draw: Callable[..., object]) -> None:
    picture = ipywidgets.Image(format="png", layout={"max_width": "100%", "align_self": "flex-start"})
    message = ipywidgets.Label()

    # Nothing is cached: the student may have changed the functions that `draw` calls.
    def refresh(_: object = None) -> None:
        picture.value = as_png(lambda: draw(**{name: control.value for name, control in controls.items()}))

    refresh()
    for control in controls.values():
        control.observe(_reporting(refresh, message), "value")
    _show(ipywidgets.VBox([*rows, message, picture]), "(a figure with controls)", bytes(picture.value))


def _control(name: str, choices: list[Any], value: Any) -> ipywidgets.Widget:
    common = {"description": name.replace("_", " "), "value": value, "style": {"description_width": "8em"}}
    if isinstance(value, str | bool):
        return ipywidgets.ToggleButtons(options=[(str(choice), choice) for choice in choices], **common)
    options = [(f"{choice:g}", choice) for choice in choices]
    return ipywidgets.SelectionSlider(options=options, continuous_update=False, layout={"width": "32em"}, **common)


def _reporting(handler: Callable[[Any], None], label: ipywidgets.Label, clear: bool = True) -> Callable[[Any], None]:
    """An error in a widget's handler would go to a log that students never see."""

    def handle(event: Any) -> None:
        try:
            handler(event)
            label.value = "" if clear else label.value
        except Exception as error:
            label.value = f"This stopped with {type(error).__name__}: {error}"

    return handle


def _show(widget: ipywidgets.Widget, text: str, png: bytes | None) -> None:
    """One output in several forms, of which a viewer shows the richest that it can."""
    view = {"version_major": 2, "version_minor": 0, "model_id": widget.model_id}
    forms = {"application/vnd.jupyter.widget-view+json": view, "text/plain": text}
    display(forms | ({"image/png": base64.b64encode(png).decode()} if png else {}), raw=True)
