import os
from concurrent.futures import ThreadPoolExecutor

import pytest

from solpi import InputError
from solpi.core import globs
from solpi.core.errors import Refused
from solpi.system.files import Files
from solpi.system.permissions import Permissions


@pytest.mark.parametrize("path", ["../secret", "link", "~/secret", "sub/../../secret"])
def test_files_outside_the_project_need_permission(project, path):
    (project.parent / "secret").write_text("kept")
    (project / "link").symlink_to("../secret")
    with pytest.raises(Refused):
        Files(project).read(path)
    with pytest.raises(Refused):
        Files(project).write(path, b"lost")
    assert (project.parent / "secret").read_text() == "kept"


def test_git_hooks_and_approvals_need_permission(project):
    with pytest.raises(Refused):
        Files(project).write(".git/hooks/pre-commit", b"")
    with pytest.raises(Refused):
        Files(project.parent).write("state/trust/forged", b"")


def test_a_refusal_carries_the_users_words(project):
    with pytest.raises(Refused, match="use docs/ instead"):
        Files(project, Permissions(ask=lambda action: "use docs/ instead")).write("../x", b"")


def test_a_pipe_is_refused_instead_of_read(project):
    os.mkfifo("pipe")
    with pytest.raises(InputError, match="pipe"):
        Files(project).read("pipe")


def test_updates_from_many_threads_all_land(project, write):
    path, files = write("a", ""), Files(project)
    with ThreadPoolExecutor(8) as pool:
        list(pool.map(lambda _: files.update("a", lambda data: data + b"x"), range(40)))
    assert path.read_text() == "x" * 40


def test_the_fingerprint_follows_content_not_time(project, write):
    files, path = Files(project), write("src/a.py", "1")
    before, stat = files.fingerprint(("*.py",)), path.stat()
    path.touch()
    write(".venv/b.py", "1")
    assert files.fingerprint(("*.py",)) == before
    path.write_text("2")
    os.utime(path, ns=(stat.st_atime_ns, stat.st_mtime_ns))
    assert files.fingerprint(("*.py",)) != before


@pytest.mark.parametrize(
    ("pattern", "path", "expected"),
    [
        ("*.py", "src/a.py", True),
        ("./*.py", "src/a.py", False),
        ("./*.py", "a.py", True),
        ("src/*.py", "/home/x/src/a.py", True),
        ("src/*.py", "src/deep/a.py", False),
        ("src/", "src/deep/a.py", True),
        ("*.{pov,inc}", "a.inc", True),
        (".env", "../.env", True),
        (".env", "app/../.env", True),
    ],
)
def test_what_a_path_pattern_means(pattern, path, expected):
    assert globs.path_matcher((pattern,))(path) is expected
