"""Running servers and fresh installations, for the slow tests."""

import contextlib
import os
import shutil
import socket
import subprocess
import time
import urllib.request

import psutil

from tests.support import ROOT

TOKEN = "for-the-tests"


def sh(*command, cwd=None, check=True, env=None):
    done = subprocess.run(
        list(map(str, command)), cwd=cwd, capture_output=True, text=True, env=os.environ | (env or {})
    )
    assert not check or done.returncode == 0, done.stdout[-3000:] + done.stderr[-3000:]
    return done


def git_copy(folder):
    """A repository with the project's files as they stand, committed or not."""
    for name in sh("git", "ls-files", "--cached", "--others", "--exclude-standard", cwd=ROOT).stdout.splitlines():
        if (ROOT / name).is_file():
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(ROOT / name, folder / name)
    sh("git", "init", "--quiet", cwd=folder)
    sh("git", "add", ".", cwd=folder)
    sh(
        "git",
        "-c",
        "user.name=Test",
        "-c",
        "user.email=test@example.org",
        "commit",
        "--quiet",
        "-m",
        "Copy",
        cwd=folder,
    )
    return folder


@contextlib.contextmanager
def jupyter(*command, cwd):
    """Start a command that ends in a Jupyter server, on a free loopback port, and give its address."""
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    options = ["--no-browser", "--ip=127.0.0.1", f"--port={port}", f"--IdentityProvider.token={TOKEN}"]
    options += ["--LabApp.news_url=None", "--LabApp.check_for_updates_class=jupyterlab.NeverCheckForUpdate"]
    options += ["--LabApp.extension_manager=readonly", "--LabApp.expose_app_in_browser=True"]
    private = {f"JUPYTER{kind}_DIR": str(cwd / ".jupyter" / kind) for kind in ("_CONFIG", "_RUNTIME", "LAB_WORKSPACES")}
    address, direct = f"http://127.0.0.1:{port}", urllib.request.build_opener(urllib.request.ProxyHandler({}))
    with (cwd / "server.log").open("w") as log:
        server = psutil.Popen([*map(str, command), *options], cwd=cwd, env=os.environ | private, stdout=log, stderr=log)
    try:
        for _ in range(600):
            assert server.poll() is None, (cwd / "server.log").read_text()
            with contextlib.suppress(OSError):
                direct.open(f"{address}/api", timeout=5).close()
                break
            time.sleep(0.1)
        yield address, lambda path: direct.open(f"{address}/{path}?token={TOKEN}").read().decode()
    finally:
        for process in (*server.children(recursive=True), server) if server.poll() is None else ():
            with contextlib.suppress(psutil.Error):
                process.kill()
        server.wait()
