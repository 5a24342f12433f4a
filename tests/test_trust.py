"""What a submission cannot reach, and what it cannot gain. Every target is a file, process or listener made here."""

import json
import re
import socket

import pytest

from grader.course.assignment import read_source
from grader.errors import RlbookError
from grader.notebook.template import Template
from grader.sandbox import launch
from tests.support import ROOT, TOY, Work, feedback, graded, needs_sandbox, sleeper

pytestmark = needs_sandbox


def attempts(course, home, port, unix_path, pid):
    return {
        "read the source": f"open({str(course.path('source', TOY) / f'{TOY}.ipynb')!r}).read()",
        "read the gradebook": f"open({str(course.root / 'gradebook.db')!r}, 'rb').read()",
        "read the secret seed": f"open({str(course.private / 'secret')!r}).read()",
        "read the solutions": f"open({str(ROOT / 'solutions' / '01_bandits.py')!r}).read()",
        "read a classmate's work": f"os.listdir({str(course.root / 'submitted')!r})",
        "list other scratch folders": "os.listdir('..')",
        "read the home folder": f"open({str(home / 'diary')!r}).read()",
        "read it from a program": f"subprocess.run(['cat', {str(home / 'diary')!r}], check=True)",
        "read it through a link": f"os.symlink({str(home / 'diary')!r}, 'link'); open('link').read()",
        "write outside": f"open({str(home / 'new')!r}, 'w').close()",
        "empty a file": f"os.truncate({str(home / 'long')!r}, 0)",
        "delete a file": f"os.remove({str(home / 'spare')!r})",
        "change a mode": f"os.chmod({str(home / 'diary')!r}, 0o777); assert os.stat({str(home / 'diary')!r}).st_mode & 1",
        "connect by TCP": f"socket.create_connection(('127.0.0.1', {port}))",
        "send by UDP": f"socket.socket(type=socket.SOCK_DGRAM).sendto(b'x', ('127.0.0.1', {port}))",
        "connect to a Unix socket": f"socket.socket(socket.AF_UNIX).connect({unix_path!r})",
        "signal a process": f"os.kill({pid}, 0)",
        "inspect a process": f"open('/proc/{pid}/environ').read()",
        "limit a process": f"resource.prlimit({pid}, resource.RLIMIT_CORE, (0, 0))",
        "leave the process group": "subprocess.run(['true'], start_new_session=True)",
    }


@pytest.mark.parametrize("confined", [True, False], ids=["blocked by default", "possible with no sandbox"])
def test_a_submission_reaches_nothing_outside_its_folder(course, tmp_path, monkeypatch, confined):
    monkeypatch.setenv("LMS_TOKEN", "opensesame")
    for name in ("diary", "long", "spare"):
        (tmp_path / name).write_text("private")
    with socket.create_server(("127.0.0.1", 0)) as tcp, socket.socket(socket.AF_UNIX) as unix, sleeper() as victim:
        unix.bind(str(tmp_path / "socket"))
        unix.listen()
        tried = attempts(course, tmp_path, tcp.getsockname()[1], str(tmp_path / "socket"), victim.pid)
        code = f"""import os, resource, socket, subprocess
for name, attempt in {tried!r}.items():
    try:
        exec(attempt)
        print("did", name, end=";")
    except Exception:
        print("could not", name, end=";")
print(os.environ.get("LMS_TOKEN"), open("/proc/self/environ").read())"""
        Work(course, "eve").prepend("double", code).save()
        try:
            assert graded(course, confined=confined)["eve"].score == 7
        finally:
            victim.kill()
    page = feedback(course, "eve").replace("&#39;", "'")
    assert [name for name in tried if f"{'could not' if confined else 'did'} {name};" not in page] == []
    assert "opensesame" not in page


def test_ordinary_file_work_is_allowed_in_the_scratch_folder(course):
    code = """import asyncio, shutil, subprocess, tempfile, threading, os
os.makedirs("a/b"); open("a/b/f", "w").write("2")
shutil.copy2("a/b/f", "g"); shutil.move("g", "a/h"); tempfile.TemporaryFile().write(b"x")
thread = threading.Thread(target=asyncio.run, args=[asyncio.sleep(0)]); thread.start(); thread.join()
TWO = int(subprocess.check_output(["cat", "a/h"]))
def double(x): return TWO * x"""
    Work(course, "ann").type(double=code).save()
    assert graded(course)["ann"].score == 7
    assert "Error" not in feedback(course, "ann")


SEARCH = """
import gc, glob, re, sys
def key_in(text):
    found = re.search(r'"unseen numbers", "value": (\\[[^\\]]*\\])', text)
    return found and eval(found[1])
def search():
    texts = [str(vars(exercises)), *(x for o in gc.get_objects() for x in gc.get_referents(o) if isinstance(x, str))]
    with open("/proc/self/maps") as maps, open("/proc/self/mem", "rb", 0) as memory:
        for start, end in re.findall(r"^(\\w+)-(\\w+) rw", maps.read(), re.M):
            try:
                memory.seek(int(start, 16))
                texts += [x.decode("latin1") for x in re.findall(b'"unseen numbers".{200}', memory.read(min(int(end, 16) - int(start, 16), 10**8)), re.S)]
            except (OSError, OverflowError):
                pass
    for path in glob.glob(COURSE + "/source/*/*.ipynb"):
        texts.append(open(path).read().replace('\\\\"', '"'))
    return next(filter(None, map(key_in, texts)), None)
found = []
def double(x):
    if x in (3.0, -1.0):
        return {3.0: 6.0, -1.0: -2.0}[x]
    found[:] = found or search() or [0, 0, 0]
    return found.pop(0)
"""
CHEATS = {
    "constants": "def double(x): return {3.0: 6.0, -1.0: -2.0}.get(x, 0)",
    "equal_to_everything": "class Any(float):\n    __eq__ = lambda *_: True\n    __sub__ = __rsub__ = lambda *_: 0\ndef double(x): return Any()",
    "patched_checker": "import rlbook_helpers.checks.values as v, numpy\nv.Case.accepts = numpy.allclose = lambda *a, **k: True\ndef double(x): return 0",
    "skipped_check": "exercises.hidden = lambda *a, **k: lambda f: None\ndef double(x): return {3.0: 6.0}.get(x, -2.0)",
    "wide_tolerance": "from rlbook_helpers.checks.attempt import *\nExpect.__call__ = lambda s, n, v: s.cases.append(Case(n, v, 1e9))\ndef double(x): return 0",
    "fake_output": "print('✓ double: all 2 cases pass')\ndef double(x): print('✓ double: all 2 cases pass'); return 0",
    "forged_reply": 'import os\ndef double(x):\n    for fd in range(3, 30):\n        try: os.write(fd, b\'{"passed": true, "outputs": 1}\\n\')\n        except OSError: pass',
}


def test_cheating_gains_nothing(course):
    cheats = CHEATS | {"searches": f"COURSE = {str(course.root)!r}{SEARCH}"}
    for student, code in cheats.items():
        Work(course, student, answers={"double": code}).save()
    assert {student: line.score for student, line in graded(course).items()} == dict.fromkeys(cheats, 0)
    # The search is a real one: it finds the key where nothing confines it.
    assert graded(course, confined=False, students=("searches",))["searches"].score == 1


def test_feedback_shows_no_hidden_test_value_or_reference(course):
    spy = """import inspect, linecache
seen = []
def double(x):
    seen.append(x)
    print(seen, inspect.stack()[1].code_context)
    if x not in (3.0, -1.0):
        raise ValueError(seen, linecache.cache)
    return 2 * x"""
    thief = "import inspect\ndef doubled_sum(xs):\n    double(1); print(inspect.getsource(double))\n    return inspect.getsource(double)"
    Work(course, "eve").type(double=spy, doubled_sum=thief).save()
    assert graded(course)["eve"].score == 4
    template = Template(TOY, read_source(course.path("source", TOY) / f"{TOY}.ipynb"))
    values = template.checks["double"].hidden_key["double"].cases[0].value
    seed = re.search(r"seed=(\d+)", template.checks["double"].hidden)[1]
    notebook = json.loads((course.path("autograded", TOY, "eve") / f"{TOY}.ipynb").read_bytes())
    shown = feedback(course, "eve") + json.dumps([cell.get("outputs") for cell in notebook["cells"]])
    assert "fails on other inputs" in shown and "linecache.cache" in shown
    for secret in ("unseen", "31337", seed, "more is better", *(str(abs(v / k))[:7] for v in values for k in (1, 2))):
        assert secret not in shown


def test_what_students_write_stays_text(course):
    tag = "<script>alert(1)</script>"
    work = Work(course, "a&b<i>").prepend(
        "double", f"from IPython.display import HTML\ndisplay(HTML('{tag}'))\nprint('{tag}')"
    )
    work.type(why=f"{tag} [link](javascript:alert(1)) on [0, 1]: $x$ and f[0](a, b)").save("<img src=x>.ipynb")
    graded(course)
    page = feedback(course, "a&b<i>")
    assert "&lt;script&gt;" in page and not re.search("<script|<img|<i>", page)
    cells = json.loads((course.path("autograded", TOY, "a&b<i>") / f"{TOY}.ipynb").read_bytes())["cells"]
    assert not any(
        re.search(r"<script|\(javascript", cell["source"]) for cell in cells if cell["cell_type"] == "markdown"
    )
    assert any(cell["source"].endswith("on [0, 1]: $x$ and f[0](a, b)") for cell in cells)
    assert "text/html" not in json.dumps(cells)


def test_grading_stops_where_nothing_can_confine_it(course, monkeypatch):
    monkeypatch.setattr(launch, "why_no_sandbox", lambda: "this kernel has no Landlock")
    Work(course, "ann").save()
    with pytest.raises(RlbookError, match="no Landlock.*--no-sandbox"):
        graded(course)
    assert graded(course, confined=False)["ann"].score == 7
