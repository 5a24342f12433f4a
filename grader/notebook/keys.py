"""Where the answer keys stand in a notebook's cells."""

import hmac
import re

from rlbook_helpers.checks.key import Key, dump_key, load_key

_VISIBLE = re.compile(r"^exercises = Exercises\(r'''([^']*)'''\)$", re.MULTILINE)
_HIDDEN = re.compile(r"^exercises\.hidden_key\(r'''([^']*)'''\)$\n?", re.MULTILINE)
_SEED = re.compile(r"^(@exercises\.hidden\(.*seed=)\d+\)$", re.MULTILINE)
_CHECK = re.compile(r"""^@exercises\.check\(["'](\w+)["']\)""", re.MULTILINE)


def visible_statement(key: Key) -> str:
    return f"exercises = Exercises(r'''{dump_key(key)}''')"


def hidden_statement(key: Key) -> str:
    return f"exercises.hidden_key(r'''{dump_key(key)}''')\n"


def visible_key(code: str) -> Key | None:
    match = _VISIBLE.search(code)
    return load_key(match[1]) if match else None


def holds_key(code: str) -> bool:
    return _VISIBLE.search(code) is not None


def hidden_key(code: str) -> Key | None:
    match = _HIDDEN.search(code)
    return load_key(match[1]) if match else None


def with_visible_key(code: str, key: Key) -> str:
    return _VISIBLE.sub(lambda _: visible_statement(key), code)


def with_hidden_key(code: str, key: Key | None) -> str:
    """With None, the statement that holds the key is taken out."""
    return _HIDDEN.sub(lambda _: "" if key is None else hidden_statement(key), code)


def with_seed(code: str, secret: str, purpose: str) -> str:
    """A submission sees the seed, so the seed must not give the course's secret away."""
    seed = int.from_bytes(hmac.digest(secret.encode(), purpose.encode(), "sha256")[:8])
    return _SEED.sub(rf"\g<1>{seed})", code)


def exercise_checked_by(code: str) -> str:
    match = _CHECK.search(code)
    return match[1] if match else ""
