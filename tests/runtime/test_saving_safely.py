"""Where a saved model goes, and what it must leave alone."""

import builtins
import errno
import os
import signal
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from processes import PATIENCE, posix_only, started

from kmeans_engine import KMeansModel
from kmeans_engine.runtime import files

MODEL = KMeansModel([[1.0, 2], [21, 22]])
linux_only = pytest.mark.skipif(sys.platform != "linux", reason="needs /proc, /dev/full and nameless files")


@pytest.fixture(params=["nameless", "named"])
def drafts(request, monkeypatch):
    if request.param == "named":
        monkeypatch.delattr(os, "O_TMPFILE", raising=False)


@linux_only
@pytest.mark.parametrize("name", ["/dev/fd/{}", "/proc/self/fd/{}", "link", "file object"])
def test_a_descriptor_in_append_mode_is_appended_to(name, tmp_path):
    log = tmp_path / "all.log"
    log.write_bytes(b"earlier\n")
    with open(log, "ab") as file:
        (tmp_path / "link").symlink_to(f"/dev/fd/{file.fileno()}")
        MODEL.save({"link": tmp_path / "link", "file object": file}.get(name, name.format(file.fileno())))
        file.write(b"later\n")
    MODEL.save(tmp_path / "model.npz")
    assert log.read_bytes() == b"earlier\n" + (tmp_path / "model.npz").read_bytes() + b"later\n"


def test_a_read_only_file_is_not_replaced(tmp_path):
    path = tmp_path / "model.npz"
    path.write_text("old")
    path.chmod(0o444)
    with pytest.raises(PermissionError, match=r"read-only.*model\.npz"):
        MODEL.save(path)
    assert (os.listdir(tmp_path), path.read_text()) == (["model.npz"], "old")


def test_a_full_disk_names_the_file(tmp_path, monkeypatch, drafts):
    def disk_full(_):
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(os, "fsync", disk_full)
    with pytest.raises(OSError, match=r"No space.*model\.npz"):
        MODEL.save(tmp_path / "model.npz")
    assert os.listdir(tmp_path) == []


@linux_only
def test_a_full_device_is_named():
    with pytest.raises(OSError, match=r"No space.*/dev/full"):
        MODEL.save("/dev/full")


@posix_only
def test_a_new_file_gets_the_usual_permissions(tmp_path, drafts):
    (tmp_path / "usual").touch()
    MODEL.save(tmp_path / "model.npz")
    assert (tmp_path / "model.npz").stat().st_mode == (tmp_path / "usual").stat().st_mode


@linux_only
@pytest.mark.parametrize("name", ["SIGHUP", "SIGTERM"])
def test_a_signal_during_a_save_leaves_no_draft(name, tmp_path):
    script = f"""
import os, signal, sys
from kmeans_engine.runtime.files import replacing
signal.signal(signal.{name}, signal.SIG_DFL)
os.fsync = lambda _: signal.raise_signal(signal.{name})
with replacing(sys.argv[1]) as file:
    file.write(b"new")
"""
    with started("-c", script, tmp_path / "model.npz") as process:
        assert process.wait(PATIENCE) == -getattr(signal, name)
    assert os.listdir(tmp_path) == []


class WindowsSharing:
    """An open file cannot be replaced, and the first try to open a file that was just replaced fails."""

    def __init__(self, path, monkeypatch):
        self.refusals = 0
        self._path = path
        self._readers = []
        self._just_replaced = False
        self._lock = threading.Lock()
        self._replace = os.replace
        monkeypatch.delattr(os, "O_TMPFILE", raising=False)
        monkeypatch.setattr(os, "replace", self.replace)
        monkeypatch.setattr(files, "open", self.open, raising=False)

    def open(self, path, mode):
        with self._lock:
            if path == self._path and self._just_replaced:
                self._just_replaced = False
                self._refuse(path)
            file = builtins.open(path, mode)  # noqa: SIM115
            if path == self._path:
                self._readers.append(file)
            return file

    def replace(self, draft, target):
        with self._lock:
            self._readers = [file for file in self._readers if not file.closed]
            if self._readers:
                self._refuse(draft)
            self._replace(draft, target)
            self._just_replaced = True

    def _refuse(self, path):
        self.refusals += 1
        raise PermissionError(errno.EACCES, "Access is denied", str(path))


def test_saves_and_loads_survive_each_other_on_windows(tmp_path, monkeypatch):
    path = tmp_path / "model.npz"
    windows = WindowsSharing(path, monkeypatch)
    KMeansModel([[0.0]]).save(path)

    def save_each():
        for value in range(1, 21):
            KMeansModel([[value]]).save(path)

    seen = []
    with ThreadPoolExecutor() as pool:
        saving = pool.submit(save_each)
        while not saving.done():
            seen.append(KMeansModel.load(path).centroids.item())
        saving.result()

    assert windows.refusals
    assert np.all(np.diff(seen) >= 0)
    assert KMeansModel.load(path).centroids.item() == 20


def test_a_file_that_stays_open_on_windows_is_named(tmp_path, monkeypatch):
    path = tmp_path / "model.npz"
    path.write_text("old")
    windows = WindowsSharing(path, monkeypatch)
    monkeypatch.setattr(files, "_PATIENCE_SECONDS", 0.02)
    with windows.open(path, "rb"), pytest.raises(PermissionError) as caught:
        MODEL.save(path)
    assert (caught.value.filename, os.listdir(tmp_path), path.read_text()) == (str(path), ["model.npz"], "old")
