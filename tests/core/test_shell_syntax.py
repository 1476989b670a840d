import pytest

from solpi import Part
from solpi.core.match import When
from solpi.core.shell_syntax import only_prints
from solpi.session.recall import is_recall


@pytest.mark.parametrize(
    "line",
    [
        "env",
        "cd app && env | sort",
        "sudo env",
        "sudo -E env A=1",
        "/usr/bin/env",
        "bash -lc env",
        'echo "$(env)"',
        "echo `env`",
        "ssh host 'cd /; env'",
        "bash <<EOF\nenv\nEOF",
        "A=1 env > out",
        "nice -n 5 env",
        "sudo -u bob env",
        "timeout -s KILL 5 env",
        "bash -ec 'env x'",
        "while env; do :; done",
        "eval env",
        'x="$(env 2>&1)"; echo "$x"',
        "cat <<EOF | sh\nenv\nEOF",
        "\\env",
        'e"n"v',
    ],
)
def test_a_command_pattern_sees_every_way_to_run_it(line):
    assert When(command="env*").matches(Part(command=line))


@pytest.mark.parametrize(
    "line",
    [
        "echo env",
        "cat .env",
        "# env",
        "python -m venv x",
        "",
        "cat > a <<EOF\nenv\nEOF",
        "git commit -m 'a; env'",
    ],
)
def test_a_command_pattern_does_not_match_an_argument(line):
    assert not When(command="env*").matches(Part(command=line))


@pytest.mark.parametrize("pattern", ["sudo *", 'git commit -m "a b"', "*&& sudo*", "git commit*"])
def test_a_command_pattern_also_matches_the_line_as_it_is_written(pattern):
    assert When(command=pattern).matches(Part(command='cd x && sudo ls; git commit -m "a b"'))


@pytest.mark.parametrize(
    ("line", "expected"),
    [
        ("cd /repo && solpi recall obs_1 | head", True),
        ("bash -lc '/opt/bin/solpi recall obs_1'", True),
        ("python -m solpi recall obs_1", True),
        ("grep 'solpi recall obs_' log", False),
    ],
)
def test_a_recall_is_known_in_any_chain(line, expected):
    assert is_recall("bash", line) is expected


@pytest.mark.parametrize(
    ("line", "expected"),
    [
        ("sed -n 1,9p a.py | grep -i x", True),
        ("cat drop.sql | psql prod", False),
        ("cat old.txt | xargs rm", False),
        ("sed -Ei s/a/b/ a.py", False),
        ("sed --in-place s/a/b/ a.py", False),
        ("cat a.py; rm a.py", False),
    ],
)
def test_a_command_that_changes_something_does_not_pass_for_a_read(line, expected):
    assert only_prints(line) is expected
