"""The folder from which a killed search resumes. Nothing in it is a pickle."""

import json
import os
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import fields
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from gnnauto.search.fingerprint import fingerprint
from gnnauto.search.model_files import dump_models, load_models
from gnnauto.search.trial import Trial

FORMAT = 1
_SUBFOLDER = "gnnauto-search"
_MANIFEST = "search.json"
_LOCK = "search.lock"
_PARTIAL = "writing.partial"
_TRIAL_FILES = "trial-" + "[0-9]" * 6
_RECORDED = [
    field.name
    for field in fields(Trial)
    if field.name not in {"params", "orders", "models", "outputs"}
]


class NoFolder:
    """Stands in when no directory was given: it remembers nothing and writes nothing."""

    def remember(self, name: str, value: Any) -> Any:
        """Return the value that the first run of this search settled on."""
        return value

    def require(self, **parts: Any) -> None:
        """Refuse the folder unless it was made with the same ``parts``."""

    def trials(self) -> list[Trial]:
        """Return the finished trials, in the order in which they ended."""
        return []

    def save(self, trial: Trial) -> None:
        """Keep a finished trial; with its models, if it has predictions for an ensemble."""

    def restore_models(self, trial: Trial) -> None:
        """Give a trial back its models and predictions, if they were kept."""

    def discard_models(self, trial: Trial) -> None:
        """Free the room of models that no ensemble will use."""


class Folder(NoFolder):
    """A search's files, in a subfolder of their own. The caller holds its lock."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.manifest = self._read_manifest()
        self.finished: dict[int, Trial] = {}
        self.places: dict[int, int] = {}
        self.next_place = 0
        files = sorted(path.glob(f"{_TRIAL_FILES}.json"))
        for file in files:
            self._read_trial(file)
        chosen = [trial for trial in self.finished.values() if trial.number >= 0]
        if not any(trial.scored for trial in chosen):
            # The cause of the failures may have been cured. AutoGNN's baselines are kept.
            for trial in chosen:
                del self.finished[trial.number]
                (path / f"trial-{self.places.pop(trial.number):06}.json").unlink()
        if not any(trial.scored for trial in self.finished.values()):
            for file in files:
                file.unlink(missing_ok=True)
            self.finished.clear()
            self.manifest = {"format": FORMAT, "settled": {}, "fingerprint": {}}
            self._write_manifest()

    def remember(self, name: str, value: Any) -> Any:
        if name not in self.manifest["settled"]:
            self.manifest["settled"][name] = value
            self._write_manifest()
        return self.manifest["settled"][name]

    def require(self, **parts: Any) -> None:
        found = self.manifest["fingerprint"]
        hashes = {name: fingerprint(value) for name, value in parts.items()}
        if not self.finished:
            found.update(hashes)
            self._write_manifest()
        elif different := [name for name in hashes if found.get(name) != hashes[name]]:
            raise ValueError(
                f"{self.path.parent} holds another search, which differs in: "
                f"{', '.join(different)}. Pass a new directory, or delete {self.path} to start "
                "again. Nothing was changed."
            )

    def trials(self) -> list[Trial]:
        return sorted(self.finished.values(), key=lambda trial: self.places[trial.number])

    def save(self, trial: Trial) -> None:
        place = self.places[trial.number] = self.next_place
        self.next_place += 1
        if trial.outputs is not None:
            self._write(self._models_file(trial), dump_models([trial.models, trial.outputs]))
        else:
            self.discard_models(trial)  # those of a trial that was killed before its record
        # The record goes last: it is what makes the trial count as finished.
        record = {name: getattr(trial, name) for name in _RECORDED}
        self._write(self.path / f"trial-{place:06}.json", json.dumps(record).encode())

    def restore_models(self, trial: Trial) -> None:
        if (file := self._models_file(trial)).exists():
            trial.models, trial.outputs = load_models(file)

    def discard_models(self, trial: Trial) -> None:
        if trial.number in self.places:
            self._models_file(trial).unlink(missing_ok=True)

    def _models_file(self, trial: Trial) -> Path:
        return self.path / f"trial-{self.places[trial.number]:06}.skops"

    def _read_manifest(self) -> dict[str, Any]:
        file = self.path / _MANIFEST
        if not file.exists():
            return {}
        try:
            manifest = json.loads(file.read_bytes())
            version = manifest["format"]
        except (ValueError, KeyError, TypeError) as error:
            raise ValueError(
                f"{file} is damaged or was not written by gnnauto. Pass a new directory."
            ) from error
        if version != FORMAT:
            raise ValueError(
                f"{self.path} has format version {version}, and this gnnauto reads version "
                f"{FORMAT}. Use the gnnauto that wrote it, or pass a new directory."
            )
        return manifest

    def _read_trial(self, file: Path) -> None:
        place = int(file.stem.removeprefix("trial-"))
        self.next_place = place + 1
        try:
            trial = Trial(**json.loads(file.read_bytes()))
        except (ValueError, TypeError):
            warnings.warn(f"{file} is damaged, so its trial runs again.", stacklevel=2)
        else:
            self.finished[trial.number], self.places[trial.number] = trial, place

    def _write_manifest(self) -> None:
        self._write(self.path / _MANIFEST, json.dumps(self.manifest, indent=2).encode())

    def _write(self, file: Path, content: bytes) -> None:
        partial = self.path / _PARTIAL
        with partial.open("wb") as stream:
            stream.write(content)
            stream.flush()
            os.fsync(stream.fileno())
        partial.replace(file)


@contextmanager
def open_folder(directory: str | os.PathLike[str] | None) -> Iterator[NoFolder]:
    """Hold a search's folder, refusing one that is in use or belongs to someone else."""
    if directory is None:
        yield NoFolder()
        return
    path = Path(directory).expanduser() / _SUBFOLDER
    if path.parent.is_file():
        raise NotADirectoryError(f"directory must be a folder, but {path.parent} is a file.")
    path.mkdir(parents=True, exist_ok=True)
    names = {file.name for file in path.iterdir()}
    if _MANIFEST not in names and names - {_LOCK, _PARTIAL}:
        raise ValueError(f"{path} holds files but no {_MANIFEST}. Pass a new directory.")
    lock = FileLock(path / _LOCK)
    try:
        lock.acquire(blocking=False)
    except Timeout:
        raise RuntimeError(
            f"Another search is running in {path.parent}. Wait for it to end, or pass a new "
            "directory."
        ) from None
    try:
        yield Folder(path)
    finally:
        lock.release()
