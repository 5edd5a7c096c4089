"""Reading PyTorch's zip, stream and tar formats. Needs no framework: `migrate weights` imports it."""

from __future__ import annotations

import collections
import dataclasses
import io
import struct
import tarfile
import zipfile
from typing import Any, BinaryIO, Callable, NamedTuple

from .checkpoint_pickles import (
    PLAIN_GLOBALS,
    AwaitsState,
    CheckpointError,
    GuardedUnpickler,
    Inert,
    RefusedPickle,
    damage_explained,
    inert_class,
    plain_global_name,
)
from .checkpoint_storage import (
    STORED_DTYPES,
    StoredBytes,
    StoredTensor,
    file_size,
    index_safetensors,
    stored_item_size,
)

STREAM_MAGIC = 0x1950A86A20F9469CFC6C
_STORAGE_DTYPES = {f"{codes.storage}Storage": name for name, codes in STORED_DTYPES.items()}
_FOREIGN_FILES = {
    b"version https://git-lfs": "it is a Git LFS pointer; fetch the real file with `git lfs pull`",
    b"<": "it is a web page, perhaps from a download that failed",
    b"\x1f\x8b": "it is compressed with gzip; unpack it first",
    b"\x89HDF": "it is an HDF5 file, not a PyTorch checkpoint",
    b"\x80": "it is a plain pickle, or the start of a truncated PyTorch checkpoint",
    b"": "it is not a PyTorch checkpoint or a safetensors file",
}


class _StorageKind(NamedTuple):
    dtype: str


def checkpoint_format(file: BinaryIO) -> str | None:
    """Tell the format from the first bytes, and leave the position as it was."""
    start, head = file.tell(), file.read(512)
    file.seek(start)
    if head.startswith(b"PK\x03\x04"):
        return "zip"
    if STREAM_MAGIC.to_bytes(10, "little") in head[:24] or head.startswith(b"L%dL" % STREAM_MAGIC):
        return "stream"
    if head[257:262] == b"ustar":
        return "tar"
    return "safetensors" if head[4:9] == b"\0\0\0\0{" else None


class CheckpointReader:
    """Unpickles a checkpoint. A subclass says what tensors become, and what other classes do."""

    def __init__(self, file: BinaryIO, name: str, **pickle_options: Any) -> None:
        self.file, self.name, self.pickle_options = file, name, pickle_options

    def tensor(self, stored: StoredTensor, requires_grad: bool = False) -> Any:
        return stored

    def parameter(self, data: Any, requires_grad: bool, attributes: Any = None) -> Any:
        return data

    def with_attributes(self, tensor: Any, attributes: Any) -> Any:
        return tensor

    def other_global(self, module: str, name: str, importing: Callable[[str, str], Any]) -> Any:
        raise RefusedPickle(f"{self.name} holds a {module}.{name}, which is not on the allow-list")

    def may_fill(self, target: Any) -> bool:
        return type(target) is collections.OrderedDict or isinstance(target, Inert)

    def read(self) -> Any:
        with damage_explained(self.name):
            found = checkpoint_format(self.file)
            return getattr(self, f"_read_{found}")() if found else self.read_other_format()

    def read_other_format(self) -> Any:
        head = self.file.read(64).lstrip()
        reason = next(reason for start, reason in _FOREIGN_FILES.items() if head.startswith(start))
        raise CheckpointError(reason if head else "it is empty")

    def unpickle(
        self, file: BinaryIO, persistent: Callable[[Any], Any] | None = None, inert: bool = False
    ) -> Any:
        resolve = self._resolve_inertly if inert else self.resolve
        unpickler = GuardedUnpickler(file, resolve, self.may_fill, **self.pickle_options)
        if persistent:
            unpickler.persistent_load = persistent  # type: ignore[method-assign, assignment]
        return unpickler.load()

    def _resolve_inertly(self, module: str, name: str, importing: Any) -> Any:
        if module in ("torch", "torch.cuda", "torch.storage") and name in (
            *_STORAGE_DTYPES,
            "UntypedStorage",
        ):
            return _StorageKind(_STORAGE_DTYPES.get(name, "uint8"))
        return inert_class(f"{module}.{name}")

    def resolve(self, module: str, name: str, importing: Callable[[str, str], Any]) -> Any:
        dotted = plain_global_name(module, name)
        if dotted in PLAIN_GLOBALS:
            return PLAIN_GLOBALS[dotted]
        if isinstance(kind := self._resolve_inertly(module, name, importing), _StorageKind):
            return kind
        if module in ("torch", "torch.cuda") and name.replace("Tensor", "Storage") in _STORAGE_DTYPES:
            return lambda: AwaitsState(lambda state: self._rebuild(*state))
        rebuilders = {
            "torch._utils._rebuild_tensor": self._rebuild,
            "torch._utils._rebuild_tensor_v2": self._rebuild,
            "torch._utils._rebuild_tensor_v3": self._rebuild_untyped,
            "torch._utils._rebuild_parameter": self._rebuild_parameter,
            "torch._utils._rebuild_parameter_with_state": self._rebuild_parameter,
            "torch._tensor._rebuild_from_type_v2": self._rebuild_subclass,
            "torch.nn.parameter.Parameter": self._old_variable,
            "torch.autograd.variable.Variable": self._old_variable,
            "torch.Tensor": inert_class(dotted),
        }
        return rebuilders.get(dotted) or self.other_global(module, name, importing)

    def _rebuild(self, storage: Any, offset: int, shape: Any, strides: Any, *rest: Any) -> Any:
        if not isinstance(storage, StoredBytes):
            raise CheckpointError("a tensor has no data")
        if len(rest) > 2 and rest[2]:
            raise CheckpointError("it holds a lazily conjugated tensor; call resolve_conj() before saving")
        stored = StoredTensor(storage, storage.dtype, offset, tuple(shape), tuple(strides))
        return self.tensor(stored, bool(rest and rest[0]))

    def _rebuild_untyped(self, *arguments: Any) -> Any:
        raise CheckpointError("it holds a float8 or wide unsigned tensor, which the targets lack")

    def _rebuild_parameter(self, data: Any, requires_grad: Any, hooks: Any, attributes: Any = None) -> Any:
        return self.parameter(data, bool(requires_grad), attributes)

    def _rebuild_subclass(self, rebuild: Any, cls: Any, arguments: Any, attributes: Any) -> Any:
        return self.with_attributes(rebuild(*arguments), attributes)

    def _old_variable(self, *arguments: Any) -> AwaitsState:
        """Before PyTorch 0.4 the state of a variable was its data, gradient, hooks and two flags."""
        return AwaitsState(lambda state: self.parameter(state[0], bool(state[3])))

    def _read_safetensors(self) -> dict[str, Any]:
        return {key: self.tensor(stored) for key, stored in index_safetensors(self.file)[0].items()}

    def _read_zip(self) -> Any:
        if not zipfile.is_zipfile(self.file):
            raise CheckpointError("it is truncated: the directory at the end of the archive is missing")
        archive = zipfile.ZipFile(self.file)
        members = {info.filename.partition("/")[2]: info for info in archive.infolist()}
        if "constants.pkl" in members:
            raise CheckpointError("it is a TorchScript archive; save the model's state_dict() instead")
        if "data.pkl" not in members:
            raise CheckpointError("it is a zip archive, but not a PyTorch checkpoint")
        order = ">" if "byteorder" in members and archive.read(members["byteorder"]) == b"big" else "<"
        storages: dict[str, StoredBytes] = {}

        def storage(identifier: Any) -> StoredBytes:
            _, kind, key, device, _ = identifier
            if key not in storages:
                file, start, size = _zip_member(self.file, archive, members[f"data/{key}"])
                storages[key] = StoredBytes(file, start, size, kind.dtype, str(device), order)
            return storages[key]

        return self.unpickle(io.BytesIO(archive.read(members["data.pkl"])), storage)

    def _read_stream(self) -> Any:
        """The data follows the pickle, and only the pickle says how wide its elements are: read it twice."""
        file, kinds = self.file, {}
        for _ in ("magic number", "format version", "sizes of C types"):
            self.unpickle(file, inert=True)

        def note(identifier: Any) -> Any:
            if identifier[0] == "storage":
                kinds[identifier[2]] = identifier[1].dtype, str(identifier[3])
            return inert_class("")

        start = file.tell()
        self.unpickle(file, note, inert=True)
        storages = {key: _counted_storage(file, *kinds[key]) for key in self.unpickle(file, inert=True)}
        end = file.tell()

        def storage(identifier: Any) -> Any:
            if identifier[0] == "module":
                return identifier[1]
            whole, view = storages[identifier[2]], identifier[5]
            return _part_of_storage(whole, *view[1:]) if view else whole

        file.seek(start)
        result = self.unpickle(file, storage)
        file.seek(end)  # another checkpoint may follow
        return result

    def _read_tar(self) -> Any:
        """The format of the first releases, in which some of torchvision's weights are still served."""
        file, objects = self.file, {}
        starts = {member.name: member.offset_data for member in tarfile.open(fileobj=file, mode="r:")}  # noqa: SIM115
        if not {"storages", "tensors", "pickle"} <= set(starts):
            raise CheckpointError("it is a tar archive, but not a whole PyTorch checkpoint")
        file.seek(starts["storages"])
        for _ in range(self.unpickle(file, inert=True)):
            key, device, kind = self.unpickle(file, inert=True)
            objects[key] = _counted_storage(file, kind.dtype, str(device))
        for key, whole, offset, count in self.unpickle(file, inert=True):
            objects[key] = _part_of_storage(objects[whole], offset, count)
        file.seek(starts["tensors"])
        for _ in range(self.unpickle(file, inert=True)):
            key, storage, _ = self.unpickle(file, inert=True)
            (rank,) = struct.unpack("<B7x", file.read(8))
            *layout, offset = struct.unpack(f"<{2 * rank + 1}q", file.read(16 * rank + 8))
            objects[key] = self._rebuild(objects[storage], offset, layout[:rank], layout[rank:])
        file.seek(starts["pickle"])
        return self.unpickle(file, lambda key: key[0] if isinstance(key, tuple) else objects[int(key)])


def _zip_member(file: BinaryIO, archive: zipfile.ZipFile, info: zipfile.ZipInfo) -> tuple[BinaryIO, int, int]:
    """Where a member's bytes lie, so that a view reads only its own part of them."""
    if info.compress_type != zipfile.ZIP_STORED:
        data = io.BytesIO(archive.read(info))
        return data, 0, file_size(data)
    file.seek(info.header_offset)
    signature, *lengths = struct.unpack("<4s22x2H", file.read(30))
    if signature != b"PK\x03\x04":
        raise CheckpointError("its directory is damaged")
    return file, file.tell() + sum(lengths), info.file_size


def _counted_storage(file: BinaryIO, dtype: str, device: str) -> StoredBytes:
    """Step over a storage that is written as its length and its elements."""
    (count,) = struct.unpack("<q", file.read(8))
    storage = StoredBytes(file, file.tell(), count * stored_item_size(dtype), dtype, device)
    file.seek(storage.start + storage.size)
    return storage


def _part_of_storage(whole: StoredBytes, offset: int, count: int) -> StoredBytes:
    size = stored_item_size(whole.dtype)
    return dataclasses.replace(whole, start=whole.start + offset * size, size=count * size)
