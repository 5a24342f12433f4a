"""Which global names a cell defines and which it uses, found without running it."""

import ast
import re
import threading
import warnings
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import lru_cache

DEFINITIONS = (ast.FunctionDef, ast.AsyncFunctionDef, ast.ClassDef)
DECLARATIONS = (*DEFINITIONS, ast.Import, ast.ImportFrom)  # statements that take no time to run
_SCOPES = (*DEFINITIONS, ast.Lambda, ast.ListComp, ast.SetComp, ast.DictComp, ast.GeneratorExp)
_parsing = threading.Lock()  # neither the warning filters nor the parser of Python 3.11 is safe across threads
_MAGIC = re.compile(r"^([ \t]*)(?:[%!]|\w+ *= *[%!]).*$", re.MULTILINE)


@dataclass(frozen=True)
class Names:
    """`functions` is the part of `defines` that `def` and `class` make. `modules` is what the cell imports."""

    defines: frozenset[str] = frozenset()
    functions: tuple[str, ...] = ()
    uses: frozenset[str] = frozenset()
    modules: frozenset[str] = frozenset()


def parse(code: str) -> ast.Module | None:
    """The cell's syntax tree, with its magics read as `pass`, or None if it is not Python."""
    for text in (code, _MAGIC.sub(r"\1pass", code)):
        try:
            with _parsing, warnings.catch_warnings(action="ignore"):
                return ast.parse(text)
        except (SyntaxError, ValueError, RecursionError, MemoryError):
            continue
    return None


def functions_in(code: str) -> tuple[str, ...]:
    """The top-level functions and classes, at a glance. It is far quicker than `names_in`."""
    return tuple(re.findall(r"^(?:def|class) +(\w+)", code, re.MULTILINE))


@lru_cache(maxsize=512)
def names_in(code: str) -> Names:
    tree = parse(code)
    if tree is None:
        # An answer with a syntax error is still that exercise's answer.
        functions = functions_in(code)
        return Names(frozenset(functions), functions)
    uses: set[str] = set()
    modules: set[str] = set()
    for node in ast.walk(tree):
        if isinstance(node, ast.Name) and isinstance(node.ctx, ast.Load):
            uses.add(node.id)
        elif isinstance(node, ast.Import):
            modules.update(alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom) and node.module and not node.level:
            modules.update([node.module, *(f"{node.module}.{alias.name}" for alias in node.names)])
    functions = tuple(node.name for node in tree.body if isinstance(node, DEFINITIONS))
    outer = list(_in_scope(tree.body))
    defines = frozenset(_bound(outer))
    # A name that only functions use, each as a local variable of its own, is no use of a global.
    scopes = [node for node in outer if isinstance(node, _SCOPES)]
    free = {node.id for node in outer if isinstance(node, ast.Name)}.union(*map(_free, scopes))
    return Names(defines, functions, frozenset(uses & free), frozenset(modules))


def statements(code: str) -> list[tuple[ast.stmt, str]]:
    """Each top-level statement with its lines, decorators included."""
    tree, lines = parse(code), code.split("\n")
    found = []
    for node in tree.body if tree else ():
        first = min(part.lineno for part in (node, *getattr(node, "decorator_list", ())))
        found.append((node, "\n".join(lines[first - 1 : node.end_lineno])))
    return found


def reachable(uses: Iterable[str], cells: Iterable[Names]) -> set[str]:
    """`uses`, what the cells that define those names use in turn, and so on. `cells` are in notebook order."""
    defined_by = {name: cell for cell in cells for name in cell.defines}
    found, todo = set(), list(uses)
    while todo:
        name = todo.pop()
        if name not in found:
            found.add(name)
            todo.extend(defined_by[name].uses if name in defined_by else ())
    return found


def _in_scope(body: Iterable[ast.AST]) -> Iterator[ast.AST]:
    """Every node under `body` that is not inside a function, a class or a comprehension."""
    todo = list(body)
    while todo:
        node = todo.pop()
        yield node
        if not isinstance(node, _SCOPES):
            todo.extend(ast.iter_child_nodes(node))


def _bound(nodes: Iterable[ast.AST]) -> Iterator[str]:
    for node in nodes:
        if isinstance(node, DEFINITIONS):
            yield node.name
        elif isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store):
            yield node.id
        elif isinstance(node, ast.alias):
            yield (node.asname or node.name).split(".")[0]


def _free(scope: ast.AST) -> set[str]:
    nodes = list(ast.walk(scope))
    local = {node.arg for node in nodes if isinstance(node, ast.arg)}
    local.update(node.id for node in nodes if isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store))
    local.difference_update(name for node in nodes if isinstance(node, ast.Global) for name in node.names)
    return {node.id for node in nodes if isinstance(node, ast.Name)} - local
