"""The model file: a zip archive of JSON and arrays."""

import json
import os
import warnings
from collections.abc import Iterable
from pathlib import Path
from typing import Any, BinaryIO
from zipfile import ZIP_DEFLATED, ZIP_STORED, ZipFile

import numpy as np
from sklearn.base import BaseEstimator

from gnnauto.storage.atomic import replacing
from gnnauto.storage.known_types import name_of
from gnnauto.storage.members import check_members, read_member, room_for, unpacked_size
from gnnauto.storage.others import foreign_types, read_others
from gnnauto.storage.packing import Packer
from gnnauto.storage.schema import NewerError
from gnnauto.storage.unpacking import Unpacker, UntrustedError
from gnnauto.version import __version__

FORMAT = 2
_MANIFEST, _MODEL, _OTHERS = "gnnauto.json", "model.json", "others.skops"


def save(model: Any, path: str | os.PathLike[str]) -> None:
    """Write a model to one file. If the write fails or is killed, an older file stays whole.

    The file holds no code. A callback or a scoring function of your own is left out with a
    warning: the loaded model predicts alike, and asks for it before it trains or scores.

    Parameters
    ----------
    model : estimator
        A gnnauto estimator or search, or a scikit-learn Pipeline, search or ensemble of them.
    path : path
        By convention it ends in ".gnnauto".

    Examples
    --------
    >>> from tempfile import TemporaryDirectory
    >>> from gnnauto import GATClassifier, Graph
    >>> graph = Graph([[1.0], [0.0], [0.0], [-1.0]], edges=[(0, 1), (2, 3)])
    >>> model = GATClassifier(random_state=0).fit(graph.nodes([0, 3]), ["up", "down"])
    >>> with TemporaryDirectory() as folder:
    ...     save(model, f"{folder}/model.gnnauto")
    ...     load(f"{folder}/model.gnnauto").predict(graph.nodes([1, 2])).tolist()
    ['up', 'down']
    """
    if not isinstance(model, BaseEstimator):
        raise TypeError(
            f"save(model, path) needs an estimator first, but got a {type(model).__name__}."
        )
    manifest = write(model, Path(path).expanduser())
    if manifest["left_out"]:
        warnings.warn(
            f"A model file holds no code, so this was left out: {', '.join(manifest['left_out'])}. "
            "The loaded model predicts the same; set it again to train or score with it.",
            stacklevel=2,
        )
    if manifest["needs_trust"]:
        warnings.warn(
            f"The model needs code that the file only names: {', '.join(manifest['needs_trust'])}. "
            "Pass those classes and functions to load as trusted=[...].",
            stacklevel=2,
        )


def write(model: Any, path: Path) -> dict[str, Any]:
    """Write a model, or a list of models and arrays. Give the file's manifest."""
    packer = Packer()
    tree = {"model": packer.pack(model), "objects": packer.objects}
    others = packer.finish()
    manifest: dict[str, Any] = {
        "format": FORMAT,
        "gnnauto": __version__,
        "model": type(model).__name__,
        "left_out": sorted(packer.left_out),
        "needs_trust": sorted(packer.needs_trust),
    }
    documents = {
        _MANIFEST: json.dumps(manifest, indent=2).encode(),
        _MODEL: json.dumps(tree, allow_nan=False).encode(),
        **({} if others is None else {_OTHERS: others}),
    }
    with replacing(path) as stream:
        if _write(stream, documents, packer.arrays, ZIP_DEFLATED) > room_for(stream.tell()):
            stream.seek(0)
            stream.truncate()
            _write(stream, documents, packer.arrays, ZIP_STORED)
    return manifest


def _write(
    stream: BinaryIO, documents: dict[str, bytes], arrays: list[np.ndarray], compression: int
) -> int:
    """Write the archive, and give the size to which it unpacks."""
    with ZipFile(stream, "w", compression, compresslevel=1) as archive:
        for name, content in documents.items():
            archive.writestr(name, content, ZIP_STORED if name == _OTHERS else None)
        for number, array in enumerate(arrays):
            # Trained weights are as good as random, and would only be slow to compress.
            archive.compression = ZIP_STORED if array.dtype == np.float32 else compression
            with archive.open(f"arrays/{number}.npy", "w", force_zip64=True) as member:
                np.lib.format.write_array(member, array, allow_pickle=False)
    return unpacked_size(archive)


def load(path: str | os.PathLike[str], *, trusted: Iterable[Any] = ()) -> Any:
    """Read a model that `save` wrote, with this release or an earlier one.

    No code from the file is run, and neither loading nor predicting imports TensorFlow.

    Parameters
    ----------
    path : path
    trusted : list of classes and functions, default=()
        Code that the model needs beyond gnnauto, scikit-learn and NumPy, such as a transformer
        of your own. The file holds only its name.

    Returns
    -------
    estimator
    """
    path = Path(path).expanduser()
    if path.is_dir():
        raise IsADirectoryError(f"{path} is a folder. Give the model file, such as model.gnnauto.")
    given = list(trusted) if isinstance(trusted, Iterable) else None
    if given is None or not all(hasattr(code, "__qualname__") for code in given):
        raise TypeError(f"trusted must list the classes and functions themselves; got {trusted!r}.")
    return read(path, BaseEstimator, {name_of(code): code for code in given})


def read(path: Path, kind: type, trusted: dict[str, Any]) -> Any:
    """Read what `write` wrote, which must be a `kind`. `trusted` has further code by its name."""
    with path.open("rb") as stream:
        try:
            archive = ZipFile(stream)
            manifest = _read_manifest(archive)
            is_newer = manifest["format"] > FORMAT
        except Exception as error:
            raise ValueError(_explain_unreadable(path)) from error
        try:
            if is_newer:
                raise NewerError(f"format {manifest['format']}")
            check_members(archive, room_for(path.stat().st_size))
            return _read(archive, manifest["format"], kind, trusted)
        except NewerError as error:
            raise ValueError(
                f"{path} holds {error!s:.100}, from gnnauto {manifest.get('gnnauto')!s:.30}, which "
                f"this release ({__version__}) does not know. Upgrade gnnauto."
            ) from None
        except UntrustedError as error:
            raise ValueError(
                f"{path} needs {error!s:.300}, which gnnauto does not load unasked. If you know "
                "that code, import it and pass it to load as trusted=[...]."
            ) from None
        except (MemoryError, Warning):
            raise
        # A damaged file can fail in any of the libraries that read it, each with its own errors.
        except Exception as error:
            raise ValueError(
                f"{path} is damaged ({type(error).__name__}: {error!s:.300}). "
                "Copy or save it again."
            ) from error


def _read_manifest(archive: ZipFile) -> Any:
    """Read before anything else is checked, since a newer format may have other rules."""
    member = archive.getinfo(_MANIFEST)
    if member.file_size > room_for(0) or member.compress_type not in (ZIP_STORED, ZIP_DEFLATED):
        raise ValueError("The manifest is not one that gnnauto writes.")
    return json.loads(read_member(archive, _MANIFEST))


def _read(archive: ZipFile, file_format: int, kind: type, trusted: dict[str, Any]) -> Any:
    tree = json.loads(read_member(archive, _MODEL))
    others = []
    if _OTHERS in archive.namelist():
        content = read_member(archive, _OTHERS)
        if unknown := [name for name in foreign_types(content) if name not in trusted]:
            raise UntrustedError(", ".join(unknown))
        others = read_others(content, list(trusted))
    model = Unpacker(archive, file_format, tree["objects"], others, trusted).unpack(tree["model"])
    if not isinstance(model, kind):
        raise TypeError(f"it holds a {type(model).__name__}, not a {kind.__name__}")
    return model


def _explain_unreadable(path: Path) -> str:
    with path.open("rb") as stream:
        start = stream.read(64)
    if _MANIFEST.encode() in start or not start:
        return f"{path} is cut short or damaged. Copy or save it again."
    return f"{path} is not a gnnauto model: only gnnauto.save and `gnnauto fit` write those."
