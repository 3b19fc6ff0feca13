"""Where the command may write, and keeping two runs, or the files of two runs, apart."""

import os
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from filelock import FileLock, Timeout


@contextmanager
def claiming(
    outputs: Sequence[Path], inputs: Sequence[Path | None], overwrite: bool
) -> Iterator[None]:
    """Hold these files for one run. Refuse now what could not or should not be written later."""
    with ExitStack() as stack:
        for path in sorted(outputs):
            if path.exists() and not path.is_file():
                raise OSError(f"{path} is a folder or a device, where a file is to be written.")
            stack.enter_context(_folder_for(path.resolve()))
            stack.enter_context(_lock(path))
        # Only now, or another run could finish between this look and the locks.
        for path in filter(Path.exists, outputs):
            if any(each and each.exists() and path.samefile(each) for each in inputs):
                raise FileExistsError(f"{path} is one of the inputs. Choose another --out.")
            if not overwrite:
                raise FileExistsError(f"{path} exists. Choose another --out, or add --overwrite.")
            try:
                path.open("r+b").close()
            except PermissionError:
                raise PermissionError(
                    f"{path} is read-only, or open in another program. Close it, or choose "
                    "another --out."
                ) from None
        yield


@contextmanager
def removing(paths: Sequence[Path]) -> Iterator[None]:
    """Remove all of these files, or none if one of them cannot go or the block fails."""
    aside = {}
    try:
        for path in filter(Path.exists, paths):
            aside[path] = path.replace(path.with_name(f".{path.name}.old"))
        yield
    except BaseException:
        for path, old in aside.items():
            old.replace(path)
        raise
    for old in aside.values():
        old.unlink()


@contextmanager
def _folder_for(path: Path) -> Iterator[None]:
    """Make the folders above a file, and remove them again if they stay empty."""
    absent = [parent for parent in path.parents if not parent.exists()]
    folder = path.parents[len(absent)]
    if not folder.is_dir():
        raise NotADirectoryError(f"{folder} is a file, not a folder. Choose another --out.")
    if not os.access(folder, os.W_OK | os.X_OK):
        raise PermissionError(f"The folder {folder} is not writable. Choose another --out.")
    path.parent.mkdir(parents=True, exist_ok=True)
    try:
        yield
    finally:
        with suppress(OSError):
            for made in absent:
                made.rmdir()


@contextmanager
def _lock(path: Path) -> Iterator[None]:
    """The system frees the lock when its process ends, so a killed run blocks no later one."""
    file = path.resolve().with_name(f".{path.resolve().name[:50]}.lock")
    try:
        held = FileLock(file).acquire(blocking=False)
    except Timeout:
        raise FileExistsError(
            f"Another run is writing {path}. Wait for it to end, or choose another --out."
        ) from None
    with held:
        try:
            yield
        finally:
            with suppress(OSError):  # On Windows, releasing the lock removes its file.
                file.unlink()
