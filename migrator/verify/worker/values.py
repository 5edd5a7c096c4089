"""The values that pass between the tool and its workers, whatever their Python and NumPy versions."""

from __future__ import annotations

import builtins
import io
import pickle
from dataclasses import dataclass, field, replace
from typing import Any, Callable, Iterator, Tuple

import numpy as np

Place = Tuple[str, int]  # a path in a tree, and a line
Position = Tuple[int, int]  # in a command's run: the optimiser step, and the models called since the last one
RAN_ON = "ran on "  # starts the note that names a device which held a tensor
_EXCERPT = 16_384  # values


@dataclass
class Setup:
    """What a worker process must know."""

    framework: str
    device: str  # `cpu`, or `cuda:N` for an accelerator of any kind
    root: str  # its scratch copy of the tree
    import_paths: list[str]
    scripts: list[str]  # files that do their work when imported
    memory: float
    seed: int
    mentions_cuda: bool
    direct: bool = False  # the port was written in the target's API, and not by `migrate`
    numpy_stand_ins: list[str] = field(default_factory=list)  # NumPy's samplers that only the port calls
    forbidden: dict[str, str] = field(default_factory=dict)  # the original's code, which a port must not run
    hash_seed: int = 0
    pretended: int = 0  # how many GPUs PyTorch pretends to have, while it runs on the CPU
    full_precision: bool = False  # the other side pretends, and so has no mixed precision
    hides_placement: bool = False  # the other side's tensors cannot be where this one's are

    @property
    def uses_accelerator(self) -> bool:
        return self.device != "cpu" and not self.pretended


@dataclass
class Accelerators:
    """What a framework sees of the machine."""

    kind: str  # `cuda`, `xpu`, or a plug-in's name
    count: int
    name: str = ""  # of the model, where the framework knows it


@dataclass
class TensorValue:
    array: np.ndarray  # dense; float32 for dtypes that NumPy lacks
    dtype: str
    sparse: bool = False
    device: str | None = None  # `cpu` or `cuda:N` for any accelerator, where placement is compared


@dataclass(frozen=True)
class Ref:
    """A class, function or constant, by name. `path` is set for those of the tree."""

    module: str
    name: str
    path: str = ""


TO_SPARSE = Ref("torch", "Tensor.to_sparse")


@dataclass
class Built:
    """A recipe for an object: what to call, and with which arguments."""

    maker: Ref
    args: tuple[Any, ...] = ()
    kwargs: dict[str, Any] = field(default_factory=dict)


@dataclass
class Record:
    """An object with attributes. Without a class, it is a namespace that also works as a mapping."""

    kind: Ref | None
    fields: dict[str, Any]


@dataclass
class Opaque:
    """A result that is compared by its label alone."""

    label: str


@dataclass
class Call:
    """One call of a module's method, or of a function."""

    method: str
    args: tuple[Any, ...]
    kwargs: dict[str, Any]
    training: bool = True
    jitter: bool = False  # first move the weights off their initial values, where zeros and ones hide faults
    gradients: bool = True
    inference: bool = False  # it runs only with autograd off
    raises: bool = False


@dataclass
class Case:
    """Calls that are made in order, on one instance of a module or on a function."""

    subject: Built | Ref
    calls: list[Call]
    origin: str = "found"

    @property
    def owner(self) -> Ref:
        return self.subject.maker if isinstance(self.subject, Built) else self.subject


@dataclass
class Found:
    """What a search for inputs gave."""

    cases: list[Case] = field(default_factory=list)
    within: list[Case] = field(default_factory=list)  # calls that the subject makes to other parts
    reason: str = ""
    details: str = ""
    final: bool = False  # knowing more of the tree will not help
    wants_modules: bool = False  # other modules of the tree may be what it needs as arguments
    irrelevant: bool = False  # the class turned out not to be a module
    repeatable: bool = True  # the next search would end the same way, so this one may be kept


@dataclass
class Failure:
    """An exception, or the end of a process."""

    kind: str  # the nearest built-in class
    message: str
    place: Place | None = None
    details: str = ""

    def __str__(self) -> str:
        lines = self.message.strip().splitlines()
        return f"{self.kind}: {lines[0][:300]}" if lines else self.kind


@dataclass
class Stage:
    """What one step of a run gave: a construction, a call, or an optimiser step."""

    name: str
    values: dict[str, Any] = field(default_factory=dict)
    optional: dict[str, Any] = field(default_factory=dict)  # compared only where both sides have them
    places: dict[str, Place] = field(default_factory=dict)  # where a value was set up; "" for the stage
    ignored: list[str] = field(default_factory=list)  # memory that the original never initialised
    has_effect: bool = False  # a call gave a value or changed one, so that a match means something
    draws: list[str] = field(default_factory=list)
    failure: Failure | None = None
    trace: list[Event] = field(default_factory=list)
    given: dict[str, Any] = field(default_factory=dict)  # for the runs that follow this one; never compared
    notes: list[str] = field(default_factory=list)  # for the user
    absent: str = ""  # why the port has nothing that could be called


@dataclass
class Event:
    """A value that was seen while tracing."""

    kind: str  # variable, gradient, layer or draw
    place: Place
    name: str
    value: Any
    submodule: str = ""
    layer_kind: str = ""


@dataclass
class Digest:
    """Enough of a tensor to tell whether it differs."""

    shape: tuple[int, ...]
    dtype: str
    sample: np.ndarray
    needs_gradient: bool


@dataclass
class Excerpt:
    """A tensor that a command saved or extracted: all its values, or a fixed sample of them."""

    shape: tuple[int, ...]
    dtype: str
    sample: np.ndarray
    norm: float  # of all its finite values


@dataclass
class Observation:
    """Something that a command gave its user, or the summary of a step that is not compared in full."""

    kind: str  # printed, extracted, saved or step
    program: int
    rank: int
    process: int
    position: Position
    is_computed: bool  # it came after the first use of a model or of a tensor's values
    place: Place
    name: str  # of the file, if there is one
    number: int  # how many extractions this line has made
    value: Any


@dataclass
class Variant:
    """How a run differs from the plain one: changed last bits, other initial weights, or tracing."""

    noise: float = 0.0  # in units of the last bit; the sign picks the direction
    noise_seed: int = 0
    weights_seed: int = 0
    trace: bool = False

    @property
    def real_offset(self) -> int:
        return self.weights_seed + (1 + self.noise_seed if self.noise else 0)


@dataclass
class Run:
    """How one run of the user's command is followed."""

    setup: Setup
    folder: str  # where its stages go
    leader: str | None  # the folder of the run whose weights it takes
    variant: Variant
    steps: int
    stop: bool  # it may be stopped before its end, by the next three
    last_step: int | None = None
    until: dict[int, Position] = field(default_factory=dict)  # where the leader's programs were stopped
    deadline: float = float("inf")
    most_bytes: int = 2**31  # of stored steps, after which weights are held
    traced_step: int = 0
    written: str | None = None  # the user's input file: only its calls are recorded


def digest(array: np.ndarray, dtype: str, needs_gradient: bool = False) -> Digest:
    return Digest(array.shape, dtype, _sample(array, 512), needs_gradient)


def excerpt(value: TensorValue) -> Excerpt:
    magnitudes = np.abs(value.array[np.isfinite(value.array)]).astype(np.float64)
    norm = float(np.sqrt(np.square(magnitudes).sum()))
    return Excerpt(value.array.shape, value.dtype, _sample(value.array, _EXCERPT), norm)


def _sample(array: np.ndarray, most: int) -> np.ndarray:
    flat = array.reshape(-1)
    if flat.size > most:
        flat = flat[(np.arange(most, dtype=np.int64) * 2654435761) % flat.size]
    return flat.copy()


def transform(value: Any, change: Callable[[Any], Any]) -> Any:
    """Rebuild a value with `change` applied to each leaf."""
    if isinstance(value, (list, tuple)):
        return type(value)(transform(item, change) for item in value)
    if isinstance(value, dict):
        return {key: transform(item, change) for key, item in value.items()}
    if isinstance(value, Built):
        return Built(change(value.maker), transform(value.args, change), transform(value.kwargs, change))
    if isinstance(value, Record):
        return Record(value.kind, transform(value.fields, change))
    return change(value)


def leaves(value: Any) -> Iterator[Any]:
    found: list[Any] = []
    transform(value, found.append)
    return iter(found)


def calls_from(call: Call, is_module: bool, *, thorough: bool) -> list[Call]:
    """Vary a call's scale and mode. Small inputs expose a wrong epsilon, and large ones a wrong clamp."""

    def scaled(factor: float, **changes: Any) -> Call:
        def scale(value: Any) -> Any:
            if (
                not isinstance(value, TensorValue)
                or value.array.dtype.kind != "f"
                or not (value.array < 0).any()
            ):
                return value
            return replace(value, array=np.asarray(value.array * factor, value.array.dtype))

        return replace(
            call, args=transform(call.args, scale), kwargs=transform(call.kwargs, scale), **changes
        )

    if not is_module:
        return [call, scaled(0.003), scaled(1e-6), scaled(8)] if thorough else [call, scaled(0.003)]
    if not thorough:
        return [replace(call, jitter=True), scaled(0.003, training=False)]
    return [call, scaled(0.003), scaled(8, jitter=True), replace(call, training=False)]


def describe(value: Any) -> str:
    """Spell a value as it would be written in a call."""
    if isinstance(value, TensorValue):
        return f"{value.dtype}{list(value.array.shape)}"
    if isinstance(value, np.ndarray):
        return f"array{list(value.shape)}"
    if isinstance(value, Ref):
        return value.name
    if isinstance(value, Opaque):
        return value.label
    if isinstance(value, (Built, Call)):
        name = value.maker.name if isinstance(value, Built) else value.method
        named = [f"{key}={describe(item)}" for key, item in value.kwargs.items()]
        return f"{name}({', '.join([*map(describe, value.args), *named])})"
    if isinstance(value, Record):
        return describe(Built(value.kind or Ref("", "Namespace"), (), value.fields))
    if isinstance(value, dict):
        return "{" + ", ".join(f"{key!r}: {describe(item)}" for key, item in list(value.items())[:12]) + "}"
    if isinstance(value, (list, tuple)):
        items = ", ".join(map(describe, value[:8])) + (", ..." if len(value) > 8 else "")
        return f"[{items}]" if isinstance(value, list) else f"({items})"
    return repr(value)[:80]


def reduce_array(array: np.ndarray) -> tuple[Any, ...]:
    return np.ndarray, (array.shape, array.dtype.str, bytearray(array.tobytes()))


def dumps(value: Any) -> bytes:
    """Pickle a value, with arrays as bytes.

    NumPy's own pickles name modules that its other major version lacks.
    """
    buffer = io.BytesIO()
    pickler = pickle.Pickler(buffer, protocol=4)
    pickler.dispatch_table = {np.ndarray: reduce_array}
    pickler.dump(value)
    return buffer.getvalue()


class ValueUnpickler(pickle.Unpickler):
    def find_class(self, module: str, name: str) -> Any:
        if module.endswith("worker.values"):  # this file has another name on the other side
            return globals()[name]
        if (module, name) == ("numpy", "ndarray"):
            return np.ndarray
        if module == "builtins" and name in ("bytearray", "complex", "slice", "range", "Ellipsis"):
            return getattr(builtins, name)
        raise pickle.UnpicklingError(f"{module}.{name} cannot pass between processes")


def loads(data: bytes) -> Any:
    return ValueUnpickler(io.BytesIO(data)).load()
