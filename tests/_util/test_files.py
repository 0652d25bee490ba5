import os
import signal
import subprocess
import sys

import pytest

from socp_margin._util.files import replacing, write_text
from socp_margin.errors import InputError

pytestmark = pytest.mark.skipif(os.name != "posix", reason="needs links, /dev/fd and signals")


@pytest.mark.parametrize("linked", [False, True])
def test_a_descriptor_that_appends_keeps_what_it_has(linked, tmp_path):
    (log := tmp_path / "log").write_text("before\n")
    with log.open("a") as stream:
        name = f"/dev/fd/{stream.fileno()}"
        (link := tmp_path / "link").symlink_to(name)
        write_text(link if linked else name, "result\n")
        stream.write("after\n")
    assert log.read_text() == "before\nresult\nafter\n"


@pytest.mark.parametrize(("target", "name"), [("a", "a"), ("b", "a"), ("a", "a/file")])
def test_a_loop_of_links_is_refused(target, name, tmp_path):
    (tmp_path / "a").symlink_to(target)
    (tmp_path / "b").symlink_to("a")
    with pytest.raises(InputError, match="leads back to itself"):
        write_text(tmp_path / name, "result")


def test_a_link_stays_a_link(tmp_path):
    (tmp_path / "link").symlink_to("file")
    write_text(tmp_path / "link", "result")
    assert (tmp_path / "link").is_symlink()
    assert (tmp_path / "file").read_text() == "result"


def test_termination_leaves_the_old_file_and_nothing_else(tmp_path):
    (path := tmp_path / "out").write_text("old")
    script = (
        "import signal, sys\nfrom socp_margin._util.files import replacing\n"
        "with replacing(sys.argv[1]), replacing(sys.argv[1] + '2'):\n"
        "    signal.raise_signal(signal.SIGTERM)"
    )
    assert subprocess.run([sys.executable, "-c", script, path]).returncode == -signal.SIGTERM
    assert [(each.name, each.read_text()) for each in tmp_path.iterdir()] == [("out", "old")]


@pytest.mark.parametrize("handler", [signal.SIG_DFL, signal.SIG_IGN, print])
def test_a_programs_own_signal_handling_is_kept(handler, tmp_path):
    before = signal.signal(signal.SIGTERM, handler)
    try:
        with replacing(tmp_path / "out"):
            assert handler == signal.SIG_DFL or signal.getsignal(signal.SIGTERM) == handler
        assert signal.getsignal(signal.SIGTERM) == handler
    finally:
        signal.signal(signal.SIGTERM, before)
