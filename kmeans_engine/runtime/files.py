"""Writing a file whole or not at all, and writing to a stream without harming what it already holds."""

import errno
import os
import re
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO, TypeVar

FilePath = str | os.PathLike[str]
Result = TypeVar("Result")

NO_ROOM = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)
"""The disk, the user's quota or the limit on a file's size is used up."""

_DESCRIPTOR_PATH = re.compile(r"(?:/dev|/proc/(?P<process>[0-9]+)(?:/task/[0-9]+)?)/fd/(?P<number>[0-9]{1,9})")
_MOST_LINKS = 40
_PATIENCE_SECONDS = 10.0
_PAUSE_SECONDS = 0.002


@contextmanager
def replacing(path: FilePath) -> Iterator[BinaryIO]:
    """Open a file that takes the place of `path` once it is complete and on disk.

    A file that was there keeps its permissions and, where allowed, its owner. A symbolic link keeps
    pointing at it. A read-only file is refused. A stream is written to, not replaced.
    """
    if is_stream(path):
        with stream_errors(os.fspath(path)), _open_stream(path) as file:
            yield file
        return
    if is_read_only(path):
        raise PermissionError(errno.EACCES, "It is read-only; make it writable, or pass another path", os.fspath(path))
    target = Path(os.path.realpath(path))
    draft = target.with_name(f".{target.name[:32]}.{os.urandom(6).hex()}.tmp")
    try:
        with _drafting(draft, target) as file:
            yield file
        _patiently(lambda: os.replace(draft, target))
    except OSError as error:
        if str(draft) in (error.filename, error.filename2) or (error.filename is None and error.errno in NO_ROOM):
            raise OSError(error.errno, error.strerror, os.fspath(path)) from None
        raise
    finally:
        with suppress(OSError):
            draft.unlink()


def open_to_read(path: FilePath) -> BinaryIO:
    """Open a file that `replacing` may be replacing at this moment."""
    if os.path.isdir(path) or _is_forbidden(path, os.R_OK):
        return open(path, "rb")  # waiting would not cure this error
    return _patiently(lambda: open(path, "rb"))


def is_stream(path: FilePath) -> bool:
    """Whether this is a device, a named pipe, or a name for an open descriptor, such as /dev/stdout."""
    return _as_descriptor_path(path) is not None or (os.path.exists(path) and not os.path.isfile(path))


def is_read_only(path: FilePath) -> bool:
    """Whether a file is there and protected. Renaming over it would succeed, as would any write by root."""
    try:
        mode = os.stat(path).st_mode
    except OSError:
        return False
    return not mode & 0o222 or _is_forbidden(path, os.W_OK)


def descriptor_of(path: FilePath) -> int | None:
    """The descriptor of this process that a path names: 1 for /dev/stdout, /dev/fd/1 or a link to either."""
    match = _as_descriptor_path(path)
    if match is None or (match["process"] and match["process"] != os.readlink("/proc/self")):
        return None
    return int(match["number"])


@contextmanager
def stream_errors(name: str) -> Iterator[None]:
    """Give a failed write the stream's name, and report a closed pipe alike on every system."""
    try:
        yield
    except OSError as error:
        if error.filename is not None or error.errno is None:
            raise
        code = errno.EPIPE if error.errno == errno.EINVAL else error.errno  # Windows reports a closed pipe as EINVAL
        raise OSError(code, os.strerror(code), name) from None


def _as_descriptor_path(path: FilePath) -> re.Match[str] | None:
    """Follow links one at a time, since the last one leads past the descriptor to the file behind it."""
    for _ in range(_MOST_LINKS):
        folder, name = os.path.split(path)
        folder = os.path.realpath(folder)
        if match := _DESCRIPTOR_PATH.fullmatch(os.path.join(folder, name)):
            return match
        if not os.path.islink(path):
            break
        path = os.path.join(folder, os.readlink(path))
    return None


def _open_stream(path: FilePath) -> BinaryIO:
    """A descriptor is used as it is. Opening its path again would lose its position and its append mode."""
    descriptor = descriptor_of(path)
    if descriptor is not None:
        return open(descriptor, "wb", closefd=False)
    return open(path, "ab") if os.path.isfile(path) else open(path, "wb")


@contextmanager
def _drafting(draft: Path, target: Path) -> Iterator[BinaryIO]:
    """Open a new file that is on disk as `draft`, with the permissions of `target`, when the block ends.

    Where the system allows, it has no name until then, so that no signal can leave it behind.
    """
    nameless = _open_nameless(draft.parent)
    with nameless or open(draft, "xb") as file:
        _copy_access(target, file.fileno() if nameless else draft)
        yield file
        file.flush()
        os.fsync(file.fileno())
        if nameless:  # any src_dir_fd makes Python call linkat, which alone can follow this link
            os.link(f"/proc/self/fd/{file.fileno()}", draft, src_dir_fd=file.fileno())


def _open_nameless(folder: Path) -> BinaryIO | None:
    if hasattr(os, "O_TMPFILE") and os.path.isdir("/proc/self/fd"):
        with suppress(OSError):
            return open(os.open(folder, os.O_TMPFILE | os.O_WRONLY, 0o666), "wb")
    return None


def _copy_access(target: Path, draft: Path | int) -> None:
    try:
        old = target.stat()
    except (FileNotFoundError, PermissionError):
        return
    os.chmod(draft, old.st_mode)
    if hasattr(os, "chown"):
        with suppress(OSError):  # only root may give a file away, but others may pass it to a group of theirs
            os.chown(draft, -1, old.st_gid)
            os.chown(draft, old.st_uid, -1)


def _is_forbidden(path: FilePath, access: int) -> bool:
    """On Windows, `os.access` knows nothing of permissions."""
    return os.name == "posix" and not os.access(path, access, effective_ids=True) and os.path.exists(path)


def _patiently(action: Callable[[], Result]) -> Result:
    """Try until access is granted. Windows neither replaces a file that is open, nor opens one being replaced."""
    deadline = time.monotonic() + _PATIENCE_SECONDS
    while True:
        try:
            return action()
        except PermissionError as error:
            if error.errno != errno.EACCES or time.monotonic() > deadline:
                raise
        time.sleep(_PAUSE_SECONDS)
