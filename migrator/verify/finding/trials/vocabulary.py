"""Guess values for a parameter from its name, its annotation and its use. Better guesses come first."""

from __future__ import annotations

import functools
import re
from typing import Any

from ...worker.codec import DEVICE, FUNCTION, STAND_IN
from ...worker.values import Built, Ref
from .choices import Config, Fill, Nested, Size
from .usage import Usage


def _nn(name: str) -> Ref:
    return Ref("torch.nn", name)


WIDTHS = [32, 16, 64, 48, 8, 3, 4, 2, 1, 128, 256]
COUNTS = [2, 1, 4, 3, 8]

# Patterns are searched in `_snake_case_name_`, and the first that fits wins. The widths differ from each
# other and from the batch, so that a swapped axis shows.
_PLAIN: list[tuple[str, str, list[Any]]] = [
    ("other", r"^_device_$", [DEVICE]),
    ("other", r"_dtype_$", [Ref("torch", "float32")]),
    (
        "flag",
        r"^_(use|is|has|with|no|do|add|apply|return|need|enable|learn|share|tie|keep(?!_prob))_",
        [False, True],
    ),
    ("flag", r"_(bias|affine|causal|bidirectional|training|train|residual|batch_first|bn)_$", [True, False]),
    ("flag", r"_(pretrained|inplace|cuda|gpu|verbose|debug|fp16|amp|distributed)_$", [False]),
    ("rate", r"drop|_p_$|_prob(ability)?_$", [0.25, 0.0]),
    ("other", r"_eps(ilon)?_$", [1e-5]),
    ("other", r"_sampl(e|ing)_rate_$|^_(sr|fs)_$", [16000, 8]),
    ("other", r"_cutoffs?_", [0.2, 0.1, 0.4]),
    ("other", r"_(mlp|ff|ffn|expand|expansion|hidden|widen)_(ratio|mult|factor|rate)_$", [2, 1, 4]),
    (
        "other",
        r"_(ratio|rate|momentum|alpha|beta|gamma|tau|temp\w*|sigma|std|lambd?a?|margin|decay|"
        r"thresh\w*|smooth\w*|lr|coef+|slope|fraction|frac|init_values?)\d?_",
        [0.6, 2, 1, 0.1],
    ),
    ("other", r"_(reduction|reduce)_$", [4, "mean", 2, 1]),
    (
        "other",
        r"_(act|activation|nonlinearity|nonlin)(_layer|_fn|_func|_cls)?_$",
        [_nn("ReLU"), "relu", Built(_nn("Tanh"))],
    ),
    ("other", r"_norm(_layer|_cls|_fn)?_$", [_nn("BatchNorm2d"), _nn("LayerNorm"), "batch", True, None]),
    ("other", r"_(rnn|cell)(_type)?_$", ["LSTM", "GRU", "lstm", "gru"]),
    ("other", r"_(mode|type|method|name|kind|style|variant|arch)_$", ["mean", "bilinear", "default", None]),
    ("patch", r"_(frame|temporal|time|tubelet)_(patch_)?size_$", [2, 1]),
    ("patch", r"_patch(_size|_height|_width|_len)?_$", [4, (4, 4), 2, 8, 16]),
    (
        "image",
        r"_(image|img|im|input|crop)_?(size|res|resolution)_$|_(resolution|imsize|isize)_$",
        [16, 32, (16, 24), 64, 8, 28],
    ),
    ("shape", r"_shape_$", [(8, 12), (3, 16, 16), 32, (32,), (4, 84, 84), (4, 8, 12)]),
    (
        "image",
        r"_(f?map|feat|feature|grid|spatial|orig|new|old)_size_$|_(hw|fmap_dims)_$",
        [(8, 12), 8, (4, 4), 4],
    ),
    ("other", r"_(win|window|block|chunk|segment|pool)(_size|_len)?_$|_ws_$", [4, (4, 4), 2, 8, 7]),
    ("other", r"_(kernel|filter)_sizes_$|_kernels_$", [(3, 5), (2, 4), 3]),
    ("other", r"kernel|_(k|ks|ksize|k_size|filter_size|kw|kh)_$", [3, 1, 2, 4, (3, 3)]),
    ("other", r"_(pad|padding|bos|eos|sos|unk|ignore|mask|blank)_(token_)?(idx|index|id)_$", [0, 1]),
    ("other", r"stride|dilation|_(padding|pad|groups?|s|ngpu|n_gpu|world_size)_$", [1, 2, 0]),
    ("other", r"_(axis|idx|index|id|i|start|offset|shift|rank|seed|epoch|step)_$", [1, 0, -1, 2]),
    ("width", r"_(dim_head|head_dim|head_size|d_head|d_k|d_v|dk|dv|dim_key|dim_value)_$", [8, 32, 16, 4]),
    ("heads", r"heads?_$|^_h_$", [4, 2, 1, 8]),
    (
        "depth",
        r"(depth|layers?|blocks?|repeats?|stages|levels|iters|iterations|hierarchies|stacks)_$|^_n_$",
        COUNTS,
    ),
    (
        "other",
        r"_(scale|factor|mult|multiplier|upscale|expansion|radix|cardinality|order|degree|radius|ndim|"
        r"top_?k|power|bits|streams|dim_pos)_$",
        COUNTS,
    ),
    ("classes", r"(class(es)?|labels?|actions?|tags?|categories|cls)_(num_|size_|dim_|count_)?$", [7, 32, 2]),
    (
        "vocabulary",
        r"vocab|_n_?tokens?_$|_(num_embeddings|words|chars|items|users|entities|num_tokens)_$",
        [23, 32, 6],
    ),
    ("frames", r"frames_$", [4, 8, 2]),
    (
        "length",
        r"(_len|length|_ctx|positions?|position_embeddings|steps|patches|nodes|points|slots|queries)_$",
        [12, 16, 6, 32, 4],
    ),
    ("other", r"_(batch|batch_size|bs|bsz)_$", [2]),
    ("other", r"_(h|height|rows)_$", [8, 4, 16]),
    ("other", r"_(w|cols)_$", [12, 8, 4, 16]),
    ("width", r"hid|_(mlp|ff|ffn|inner|mid|intermediate|feedforward)_", [48, *WIDTHS]),
    ("width", r"out|_(oup|c2)_$", [16, *WIDTHS]),
    (
        "width",
        r"dim|chan|_chs?_|feat|planes|width|size|emb|filters|units|model|_(in|inp|input|c|c1|d|nf|ngf|ndf|nz|"
        r"nc|cin|nin|ninp|latent)_",
        WIDTHS,
    ),
    ("other", r"^_(num|n|max|min)_|^_n[a-z]+_$|_(num|count)_$", [4, 2, 32, 1]),
]
_CONFIG = r"_(config|configs|cfg|conf|opt|opts|options|args|params|hparams|hps|hp|settings|flags|kwargs)_$"
_MODULE = (
    r"_(fn|func|function|module|net|network|model|encoder|decoder|backbone|block|layer|sublayer|transformer|"
    r"attn|attention|teacher|student|generator|discriminator|critic|base|body|head|vit|feed_forward)_$"
)
_PLURAL = (
    r"_(dims|sizes|widths|depths|strides|ratios|scales|rates|dilations|shapes|lengths|list|mults|anchors)_$"
)

VECTORS, TOKENS, IMAGE = Fill(("B", "D")), Fill(("B", "N", "D")), Fill(("B", "C", "H", "W"))
SIGNAL, VIDEO = Fill(("B", "C", "N")), Fill(("B", "C", "T", "H", "W"))
HEADS, SCORES = Fill(("B", "A", "N", "E")), Fill(("B", "A", "N", "N"))
IDS = Fill(("B", "N"), "ids")
TENSORS = [
    TOKENS,
    IMAGE,
    VECTORS,
    SIGNAL,
    IDS,
    VIDEO,
    HEADS,
    Fill(("B", "H", "W", "D")),
    Fill(("N", "D")),
    Fill(("N", "B", "D")),
    Fill(("B", "N")),
    Fill(("B",)),
    Fill(("B",), "ids"),
    SCORES,
    Fill(("N", "N")),
    Fill(("B", "N", "N")),
    Fill(("B", "T", "C", "H", "W")),
    Fill(("C", "H", "W")),
    Fill(("D",)),
    Fill(("N", "E")),
    Fill(("B", "N", 3)),
    Fill(("B", "N", 2)),
    Fill(("B", "T", "N", "D")),
    Fill(("B", "T", "H", "W", "D")),
]
LAYERS = [
    Built(_nn("Linear"), (32, 16)),
    Built(_nn("Conv2d"), (3, 16, 3)),
    Built(_nn("BatchNorm2d"), (16,)),
    Built(_nn("Embedding"), (23, 32)),
    Built(_nn("LayerNorm"), (32,)),
]
_TENSOR_SETTINGS = [
    Fill((23, 32)),
    *(Fill(axes, "unit") for axes in ((32,), (6, 6), ("B",), ("B", 2), ("B", 3), ("B", 4))),
]
_MASK_AXES = [
    ("B", "N"),
    ("N", "N"),
    ("B", "N", "N"),
    ("B", 1, "N", "N"),
    ("B", 1, "N"),
    ("B", 1, "H", "W"),
    ("B",),
]
_MASKS = [Fill(axes, kind) for axes in _MASK_AXES for kind in ("mask", "binary")]
_LABELS = [Fill(axes, "labels") for axes in (("B",), ("B", "N"), ("B", "H", "W"), ("N",))]
# A time-major layer reads the second axis of its input as the batch.
_STATES = [Fill(("B", "S")), Fill(("L", "B", "S")), Fill(("L", "N", "S"))]

_TENSOR_NAMES: list[tuple[str, list[Any]]] = [
    (r"pad\w*_mask_$", [Fill(("B", "N"), "holes"), *_MASKS]),
    (r"masks?_$|_(done|dones|valid)_$", _MASKS),
    (r"_(lengths?|lens?)_$", [Fill(("B",), "lengths"), Size("N")]),
    (r"_edge_index_$", [Fill((2, 9), "labels")]),
    (r"_(adj|adjacency|laplacian|a_hat)_", [Fill(("N", "N"), "unit"), Fill(("B", "N", "N"), "unit")]),
    (r"box(es)?\d?_|_(rois|anchors|priors)_", [Fill(("N", 4), "boxes"), Fill(("B", "N", 4), "boxes")]),
    (r"_(ids|idx|indices|index|inds|words?|text|captions?|sentences?|chars)_$", [IDS, Fill(("B",), "ids")]),
    (r"_(labels?|targets?|y|gt|y_true|classes|actions?)_$", _LABELS),
    (
        r"_(logits?|preds?|predictions?|scores?|outputs?|y_pred|y_hat)_$",
        [Fill(("B", "K")), Fill(("B", "K", "H", "W"))],
    ),
    (r"_(probs?|probabilities)_$", [Fill(("B", "K"), "distribution")]),
    (r"_(t|time|times|timesteps?|steps?)_$", [Fill(("B",), "ids"), Fill(("B",), "unit")]),
    (r"video|_(clip|clips|volumes?|frames)_$", [VIDEO]),
    (r"_(img|imgs|image|images|im|fmap|pixel_values|feature_map)\d?_$", [IMAGE]),
    (r"_(hidden|hx|h0|hc|states?|h|c)_$", [*_STATES, *[(state, state) for state in _STATES], VECTORS]),
    (
        r"_(pos|positions?|coord?s?|coordinates|xyz|points|pts)_$",
        [Fill(("B", "N", 3)), Fill(("B", "N", 2)), Fill(("N", 2)), IDS],
    ),
    (r"_(attn|attention|sim)(_weights|_scores)?_$", [SCORES]),
]
_TENSOR_WORDS = (
    r"^_(x|xs|y|z|q|k|v|a|b|u|t|w|h|x\w|[a-z]\d|\w*inputs?|tensors?|query|key|value|src|tgt|memory|context|"
    r"feats?|features?|tokens|weights?|mu|logvar|mean|data|emb|out|real|fake|obs|noise)_$"
)
_BY_TYPE: dict[type, list[Any]] = {bool: [True, False], int: [4, 2], float: [0.6], str: []}
_AXIS_WORDS = {
    "B": r"b|bs|bsz|batch.*",
    "C": r"c|ch|chan.*",
    "H": r"h|height|hi|h_\w+",
    "W": r"w|width|wi|w_\w+",
    "A": r".*heads?|nh",
    "T": r"f|.*frames",
    "N": r"n|l|s|t|m|i|j|.*len.*|seq.*|time.*|steps|.*tokens|.*points",
}
_BY_RANK = {2: "BD", 3: "BND", 4: "BCHW", 5: "BCTHW"}
_TENSOR_MEMBERS = {
    "shape",
    "size",
    "view",
    "reshape",
    "permute",
    "transpose",
    "dim",
    "ndim",
    "device",
    "dtype",
    "sum",
    "mean",
    "unsqueeze",
    "contiguous",
    "float",
    "detach",
    "t",
    "clamp",
    "pow",
    "abs",
}


@functools.lru_cache(maxsize=None)
def snake(name: str) -> str:
    return "_" + re.sub(r"(?<=[a-z])(?=[A-Z])", "_", name).lower().strip("_") + "_"


@functools.lru_cache(maxsize=None)
def role(name: str) -> tuple[str, list[Any]]:
    """Guess from its name what a plain parameter is for, and its likely values."""
    word = snake(name)
    for spelling in (word, re.sub(r"_?\d+_$", "_", word)):
        for kind, pattern, values in _PLAIN:
            if re.search(pattern, spelling):
                return kind, values
    return "unknown", []


def _from_axes(words: list[str]) -> list[Fill]:
    usual = _BY_RANK.get(len(words), "B" + "T" * (len(words) - 4) + "HWD")
    letters = []
    for word, fallback in zip(words, usual):
        fitting = (letter for letter, pattern in _AXIS_WORDS.items() if re.fullmatch(pattern, word.lower()))
        letters.append(int(word) if word.isdigit() and "0" not in words else next(fitting, fallback))
    if letters[:1] == ["N"] and "B" not in letters:
        letters[0] = "B"
    return [Fill(tuple(letters)), Fill(tuple(usual))] if words else []


def _sequences(values: list[Any], usage: Usage) -> list[Any]:
    numbers = [value for value in values if isinstance(value, (int, float))][:2] or [2, 32]
    lengths = [usage.length] * (usage.length > 1) + [2, 4, 3, 1]
    return [[number] * length for length in lengths for number in numbers] + [[16, 32, 48, 64][: lengths[0]]]


def _numbers_allowed(annotation: str, values: list[Any]) -> list[Any]:
    """List the plain values that an annotation such as `float | Tensor` allows besides a tensor."""
    usual = {"int": next((value for value in values if type(value) is int), 3), "float": 0.6}
    pattern = r"[Tt]uple\[((?:int|float)(?:, (?:int|float))*)\]|\b(int|float)\b"
    return [
        tuple(usual[kind] for kind in several.split(", ")) if several else usual[one]
        for several, one in re.findall(pattern, annotation)
    ]


def for_setting(name: str, annotation: str, usage: Usage, hints: list[Any], modules: list[Any]) -> list[Any]:
    """Guesses for a constructor's parameter or a configuration's option. `modules` are ones that work."""
    kind, values = role(name)
    word = snake(name)
    # Real projects pass real sizes, and small ones are as good and far quicker.
    is_size = kind not in ("other", "flag", "unknown", "rate") and not any(
        isinstance(h, (list, tuple, str)) for h in hints
    )
    guesses: list[Any] = [*values, *hints] if is_size else [*usage.strings, *hints, *values]
    wrapped = [STAND_IN, *modules, FUNCTION]
    if (usage.attributes - _TENSOR_MEMBERS - set(dir(list)) - set(dir(str))) or usage.keys:
        is_config = re.search(_CONFIG, word) or usage.keys or not (usage.called or re.search(_MODULE, word))
        guesses = [Config(), *guesses, *modules] if is_config else [*modules, STAND_IN, Config(), *guesses]
    elif re.search(_CONFIG, word) and all(isinstance(hint, Nested) for hint in hints):
        guesses = [Config(), {}, *guesses]
    elif usage.called_to_build:
        classes = [module.maker for module in modules]
        guesses = [
            *(v for v in values if isinstance(v, Ref)),
            *classes,
            _nn("Conv2d"),
            _nn("Linear"),
            _nn("ReLU"),
        ]
    elif usage.called or "Module" in annotation or "Callable" in annotation:
        guesses = [*wrapped, *guesses]
    elif usage.attributes & _TENSOR_MEMBERS:
        guesses = [*_TENSOR_SETTINGS, *guesses]
    elif (
        usage.iterated
        or usage.length
        or re.search(_PLURAL, word)
        or re.search(r"(?i)^\W*(list|tuple|seq)", annotation)
    ):
        given = [value for value in guesses if isinstance(value, (list, tuple))]
        guesses = [*given, *_sequences(values, usage), [STAND_IN, STAND_IN], *guesses]
    elif re.search(_MODULE, word) and not re.search(r"^_(n|num|d|dim)_", word) and kind != "other":
        guesses = [STAND_IN, *guesses[:2], *modules, *guesses]
    elif re.search(r"^_(vocab|dictionary|alphabet)_$", word):
        guesses = [23, list("abcdefghijklmnopqrstuvw")]
    if "Tensor" in annotation:  # what is done with its attributes says less than that
        guesses = [*_numbers_allowed(annotation, values), *_TENSOR_SETTINGS, *guesses]
    for wanted, fallback in _BY_TYPE.items():
        if re.fullmatch(rf"(Optional\[)?{wanted.__name__}(\]| \| None)?", annotation):
            guesses = [*(guess for guess in guesses if type(guess) is wanted), *fallback, *guesses]
    if not guesses:
        guesses = [True, False] if usage.tested else COUNTS if usage.counts else []
    return [*guesses, 32, 2, 4, 0.6, (4, 4), [16, 32], True, None, STAND_IN, Config(), Fill((32,), "unit")]


def for_input(
    name: str, annotation: str, usage: Usage, usual: list[Any], plain: list[Any], first: bool
) -> list[Any]:
    """Guesses for a parameter of a call. `usual` suit the module's layers, and `plain` are not tensors."""
    word = snake(name)
    if re.search(r"^_(m|mod|module|layer)_$", word) and not usage.attributes & _TENSOR_MEMBERS and first:
        return [*LAYERS, *TENSORS[:3], *plain]
    named = next((fills for pattern, fills in _TENSOR_NAMES if re.search(pattern, word)), [])
    if first and re.search(r"^_(t|y|h|c|states?|outputs?)_$", word):
        tensors = [*_from_axes(usage.axes), *usual, *named, *TENSORS]
    elif usual[:1] == [IDS] and first:
        tensors = [IDS, *_from_axes(usage.axes), *named, *usual, *TENSORS]
    else:
        documented = _from_axes(usage.axes)
        documented = (
            [Fill(f.axes, getattr(named[0], "kind", "normal")) for f in documented] if named else documented
        )
        tensors = [*documented, *named, *usual, *TENSORS]
    single = [tensor for tensor in tensors if isinstance(tensor, Fill)]
    lengths = [usage.length] * (usage.length > 1) + [2, 3, 4, 1]
    several: list[Any] = [[tensor] * length for length in lengths for tensor in single[:2]]
    several[1:1] = [
        [Fill(("B", f"C{level}", f"H/{2**level}", f"W/{2**level}")) for level in range(n)] for n in lengths
    ]
    several += [[Fill(("C", "H", "W"))] * 2, [Fill(("N", "D"))] * 2, [[Fill(("C", "H", "W"))] * 2]]
    numbers = [Size("N"), Size("H"), (Size("H"), Size("W")), Size("D")]
    if re.search(r"^_(h|w|height|width)_$", word) and not first:
        plain = [Size(word[1].upper()), *plain]
    elif re.search(r"^_(dim|axis|dims)_$", word):
        plain = [1, -1, *plain] if not first else plain
    elif role(name)[0] in ("image", "shape") or re.search(r"^_(out(put)?_)?size_$", word):
        plain = [(Size("H"), Size("W")), *plain]
    acts_as_tensor = bool(usage.attributes & _TENSOR_MEMBERS or usage.axes) or "Tensor" in annotation
    is_sequence = re.search(r"(?i)^(optional\[)?(list|tuple|sequence)", annotation)
    if re.search(r"\b(int|float|bool|str)\b", annotation) and "Tensor" not in annotation:
        return [*plain[:4], *numbers, *plain[4:]]
    if not first and not is_sequence:
        tensors[:0] = _numbers_allowed(annotation, role(name)[1])
    if usage.keys:
        return [Config(), *tensors]
    if "ndarray" in annotation or "astype" in usage.attributes:
        return [*(Fill(f.axes, f.kind, array=True) for f in single), *plain]
    if (is_sequence and "Tensor" in annotation) or (
        not acts_as_tensor
        and not annotation
        and (usage.iterated or usage.length)
        and (first or role(name)[0] in ("unknown", "width"))
    ):
        return [*several[:3], *tensors[:3], *plain[:3], *several[3:], *tensors[3:]]
    is_plain = bool(annotation) or usage.called or usage.counts or usage.strings or bool(usage.attributes)
    is_h_or_w = isinstance(plain[0], Size) and not acts_as_tensor
    if acts_as_tensor or (
        not is_plain
        and not is_h_or_w
        and (named or re.search(_TENSOR_WORDS, word) or role(name)[0] == "unknown")
    ):
        return [
            *tensors[:8],
            *several[:2],
            *plain[:2],
            *tensors[8:],
            *several[2:],
            None,
            *numbers,
            *_MASKS[:2],
        ]
    if first and not is_plain:
        return [*tensors[:3], *plain[:4], *tensors[3:], *several, *numbers]
    return [*plain[:4], *tensors[:3], *numbers, *plain[4:], *tensors[3:], *several[:4]]
