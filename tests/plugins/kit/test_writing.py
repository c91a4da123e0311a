"""Overwriting a file changes its content and nothing else."""

import os
import stat

import pytest

import plugfit as pf
from plugfit_plugins.kit.writing import atomically

pytestmark = pytest.mark.skipif(os.name != "posix", reason="needs POSIX permissions")


def mode(path):
    return stat.S_IMODE(path.stat().st_mode)


def old_file(path, permissions):
    path.write_text("old")
    path.chmod(permissions)
    return path


@pytest.mark.parametrize("permissions", [0o600, 0o640, 0o666, 0o400])
def test_the_mode_is_kept_and_the_draft_is_private(tmp_path, permissions):
    path = old_file(tmp_path / "out", permissions)
    os.utime(path, (0, 0))
    with atomically(path) as file:
        file.write(b"new")
        (draft,) = set(tmp_path.iterdir()) - {path}
        assert not mode(draft) & 0o077
    assert (path.read_text(), mode(path)) == ("new", permissions)
    assert path.stat().st_mtime > 0


def test_a_new_file_has_the_usual_mode(tmp_path):
    (tmp_path / "usual").write_text("")
    with atomically(tmp_path / "new"):
        pass
    assert mode(tmp_path / "new") == mode(tmp_path / "usual")


def test_every_output_of_a_config_stays_private(tmp_path):
    (tmp_path / "data.csv").write_text("x,y\n1,2.1\n2,3.9\n3,6.2\n4,7.9")
    names = {"save": "a.plugfit", "csv": "a.csv", "html": "a.html", "plot": "a.PNG"}
    output = {key: old_file(tmp_path / name, 0o600) for key, name in names.items()}
    data = {"file": tmp_path / "data.csv", "x": "x", "y": "y"}
    pf.run({"model": "a*x", "data": data, "output": output})
    assert [mode(path) for path in output.values()] == [0o600] * 4
    assert all(path.read_bytes() != b"old" for path in output.values())
    assert output["plot"].read_bytes().startswith(b"\x89PNG")


def test_the_group_is_kept_or_gains_nothing(tmp_path, monkeypatch):
    path = old_file(tmp_path / "out", 0o664)
    others = {1} if os.geteuid() == 0 else set(os.getgroups()) - {path.stat().st_gid}
    if not others:
        pytest.skip("needs a second group")
    os.chown(path, -1, group := others.pop())
    with atomically(path):
        pass
    assert (path.stat().st_gid, mode(path)) == (group, 0o664)

    def refuse(*_):
        raise PermissionError

    monkeypatch.setattr(os, "chown", refuse)
    with atomically(path):
        pass
    assert mode(path) == 0o644


def test_a_link_and_a_pipe_stay_what_they_are(tmp_path):
    (link := tmp_path / "link").symlink_to(path := old_file(tmp_path / "out", 0o600))
    os.mkfifo(pipe := tmp_path / "pipe")
    with open(os.open(pipe, os.O_RDONLY | os.O_NONBLOCK), "rb") as far_end:
        for target in link, pipe:
            with atomically(target) as file:
                file.write(b"new")
        assert far_end.read() == path.read_bytes() == b"new"
    assert link.is_symlink()
    assert mode(path) == 0o600
