"""Find the chapters that came with this copy of rlbook."""

import json
import re
from importlib import metadata
from pathlib import Path

from grader.errors import RlbookError


def content_root() -> Path:
    """The folder that holds `notebooks/` and `solutions/`: the checkout, or `share/rlbook` in an installation."""
    checkout = Path(__file__).resolve().parent.parent
    if (checkout / "pyproject.toml").is_file() and (checkout / "notebooks").is_dir():
        return checkout
    for file in metadata.files("rlbook") or []:
        if file.parts[-4:-1] == ("share", "rlbook", "notebooks"):
            return Path(str(file.locate())).resolve().parent.parent
    raise RlbookError("This installation of rlbook has no chapters. Install it again.")


def chapter_sources(folder: Path, wanted: list[str]) -> list[Path]:
    """The sources that `wanted` gives by name, number or path, or all those in `folder` if it is empty."""
    sources = sorted(folder.glob("[0-9][0-9]_*.py"))
    if not sources:
        raise RlbookError(f"{folder} holds no chapter. A chapter's source is named like 01_bandits.py.")
    chosen = set()
    for name in wanted:
        if Path(name).suffix == ".py" and Path(name).is_file():
            if not re.fullmatch(r"\d\d_\w+", Path(name).stem):
                raise RlbookError(f"Name {name} with two digits first, like 21_my_chapter.py.")
            chosen.add(Path(name))
            continue
        matches = [path for path in sources if name.zfill(2) in (path.stem, path.stem[:2])]
        if not matches:
            raise RlbookError(f"There is no chapter {name}. Choose from: {', '.join(path.stem for path in sources)}.")
        chosen.update(matches)
    return sorted(chosen) or sources


def install_command(extra: str) -> str:
    """rlbook is not on PyPI, so the command names the place that this copy came from."""
    origin = json.loads(metadata.distribution("rlbook").read_text("direct_url.json") or "{}")
    if "url" not in origin:
        return f'pip install ".[{extra}]" (in the folder that rlbook came in)'
    url = origin["url"]
    if "vcs_info" in origin:  # before version 24, pip wants a host in every git URL
        url = f"git+{url.replace('file:///', 'file://localhost/')}@{origin['vcs_info']['commit_id']}"
    if origin.get("dir_info", {}).get("editable"):
        return f'pip install --editable "{content_root()}[{extra}]"'
    return f'pip install "rlbook[{extra}] @ {url}"'
