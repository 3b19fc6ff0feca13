"""The folder from which a killed search resumes. Nothing in it is a pickle."""

import json
import os
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import fields
from pathlib import Path
from typing import Any
from zipfile import BadZipFile

import numpy as np
from filelock import FileLock, Timeout

from gnnauto.search.fingerprint import changed_parameters, fingerprint
from gnnauto.search.trial import Trial
from gnnauto.storage import archive, format_1
from gnnauto.storage.atomic import PARTIAL_FILES, replacing

FORMAT = 2
_SUBFOLDER = "gnnauto-search"
_MANIFEST = "search.json"
_LOCK = "search.lock"
_RECORDS = "trial-" + "[0-9]" * 6 + ".json"
_MODELS_SUFFIX = ".gnnauto"
_RECORDED = [
    field.name for field in fields(Trial) if field.name not in {"limits", "models", "outputs"}
]
# A search's parameters that may change from run to run. `cv` counts by the splits that it gives.
_FREE = {"cv", "directory", "max_trials", "n_jobs", "refit", "time_budget", "verbose"}


class NoFolder:
    """Stands in when no directory was given: it remembers nothing and writes nothing."""

    # The format in which the search was begun, and in which its fingerprint stays.
    first_format = FORMAT

    def remember(self, name: str, value: Any) -> Any:
        """Return the value that the first run of this search settled on."""
        return value

    def require(self, search: Any, **parts: Any) -> None:
        """Refuse the folder unless it was made with the same parameters of `search`, and `parts`.

        A part takes the place of the parameter of its name.
        """

    def upgrade(self, fill_in: Callable[[Trial], None]) -> None:
        """Bring format 1 up to date. `fill_in` gives such a trial the parameters that it lacks."""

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
        self.finished: dict[tuple[str, int], Trial] = {}
        self.places: dict[tuple[str, int], int] = {}
        self.outdated: set[tuple[str, int]] = set()
        self.next_place = 0
        for file in path.glob(PARTIAL_FILES):
            file.unlink()
        files = sorted(path.glob(_RECORDS))
        for file in files:
            self._read_trial(file)
        chosen = [trial for trial in self.finished.values() if trial.is_candidate]
        if not any(trial.scored for trial in chosen):
            # The cause of the failures may have been cured. AutoGNN's baselines are kept.
            for trial in chosen:
                self._file(trial, ".json").unlink()
                del self.finished[trial.key], self.places[trial.key]
        if not any(trial.scored for trial in self.finished.values()):
            for file in files:
                file.unlink(missing_ok=True)
            self.finished.clear()
            self.manifest = {"format": FORMAT, "settled": {}, "fingerprint": {}}
            self._write_manifest()
        self.first_format = self.manifest.get("first_format", self.manifest["format"])

    def remember(self, name: str, value: Any) -> Any:
        if name not in self.manifest["settled"]:
            self.manifest["settled"][name] = value
            self._write_manifest()
        return self.manifest["settled"][name]

    def require(self, search: Any, **parts: Any) -> None:
        parameters = format_1.parameters_of if self.first_format == 1 else changed_parameters
        hashes = {
            name: fingerprint(value, parameters)
            for name, value in (parameters(search) | parts).items()
            if name not in _FREE
        }
        found = self.manifest["fingerprint"]
        # Format 1 hashed the defaults too, and parts that no longer count.
        names = hashes if self.first_format == 1 else found | hashes
        if not self.finished:
            found.update(hashes)
            self._write_manifest()
        elif different := [name for name in names if found.get(name) != hashes.get(name)]:
            raise ValueError(
                f"{self.path.parent} holds another search, which differs in: "
                f"{', '.join(different)}. Pass a new directory, or delete {self.path} to start "
                "again. Nothing was changed."
            )

    def upgrade(self, fill_in: Callable[[Trial], None]) -> None:
        # Each record shows its own format, so a kill may leave some of each. The models stay put.
        if self.manifest["format"] != FORMAT:
            self.manifest |= {"format": FORMAT, "first_format": self.first_format}
            self._write_manifest()
        for trial in self.trials():
            if trial.key in self.outdated:
                fill_in(trial)
                self._write_record(trial)
        self.outdated.clear()

    def trials(self) -> list[Trial]:
        return sorted(self.finished.values(), key=lambda trial: self.places[trial.key])

    def save(self, trial: Trial) -> None:
        self.places[trial.key] = self.next_place
        self.next_place += 1
        self.discard_models(trial)  # those of a trial that was killed before its record
        if trial.outputs is not None:
            archive.write([trial.models, trial.outputs], self._file(trial, _MODELS_SUFFIX))
        # The record goes last: it is what makes the trial count as finished.
        self._write_record(trial)

    def restore_models(self, trial: Trial) -> None:
        try:
            if (file := self._file(trial, _MODELS_SUFFIX)).exists():
                trial.models, trial.outputs = archive.read(file, list, {})
            elif (file := self._file(trial, format_1.MODELS_SUFFIX)).exists():
                trial.models, trial.outputs = format_1.read_trial_models(file)
        except (BadZipFile, KeyError, TypeError, ValueError) as error:
            raise ValueError(
                f"{file} is damaged or was not written by gnnauto. Delete it to go on without "
                f"that trial's model. The cause: {error.__cause__ or error}"
            ) from error

    def discard_models(self, trial: Trial) -> None:
        if trial.key in self.places:
            for suffix in (_MODELS_SUFFIX, format_1.MODELS_SUFFIX):
                self._file(trial, suffix).unlink(missing_ok=True)

    def _file(self, trial: Trial, suffix: str) -> Path:
        return self.path / f"trial-{self.places[trial.key]:06}{suffix}"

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
        if version not in (1, FORMAT):
            raise ValueError(
                f"{self.path} has format version {version}, and this gnnauto reads up to "
                f"version {FORMAT}. Use the gnnauto that wrote it, or pass a new directory."
            )
        return manifest

    def _read_trial(self, file: Path) -> None:
        place = int(file.stem.removeprefix("trial-"))
        self.next_place = place + 1
        try:
            record = json.loads(file.read_bytes())
            trial = Trial(**format_1.trial_record(record))
        except (KeyError, TypeError, ValueError):
            warnings.warn(f"{file} is damaged, so its trial runs again.", stacklevel=2)
        else:
            self.finished[trial.key], self.places[trial.key] = trial, place
            if "params" not in record:
                self.outdated.add(trial.key)

    def _write_record(self, trial: Trial) -> None:
        record = {name: getattr(trial, name) for name in _RECORDED}
        params = _plain_part(trial.params)
        # Objects come only from a space of the user's, which is the same when the search resumes.
        record["params"] = params if len(params) == len(trial.params) else {}
        record["choices"] = _plain_part(trial.choices)
        _write_json(self._file(trial, ".json"), record)

    def _write_manifest(self) -> None:
        _write_json(self.path / _MANIFEST, self.manifest)


def _plain_part(values: dict[str, Any]) -> dict[str, Any]:
    """Return the entries that JSON gives back as they were."""
    items = {k: v.item() if isinstance(v, np.number | np.bool_) else v for k, v in values.items()}
    return {name: value for name, value in items.items() if _is_plain(value)}


def _is_plain(value: Any) -> bool:
    if type(value) is list:
        return all(map(_is_plain, value))
    return value is None or type(value) in (bool, int, float, str)


def _write_json(file: Path, content: Any) -> None:
    with replacing(file) as stream:
        stream.write(json.dumps(content, indent=2).encode())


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
    names = {file.name for file in path.iterdir() if file.suffix != ".partial"}
    if _MANIFEST not in names and names - {_LOCK}:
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
