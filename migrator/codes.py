"""Finding codes. A code keeps its meaning in every release."""

# M1xx: PyTorch code
UNSUPPORTED_API = "M101"
UNSUPPORTED_USE = "M102"
KNOWN_DIFFERENCE = "M103"
DOUBTFUL_MEANING = "M104"
SYNTAX_TOO_NEW = "M105"
NEEDS_PYTORCH = "M106"
SEEDED_SPLIT = "M107"
PROBED_API = "M108"

# M2xx: files that were copied as they are
UNPARSABLE = "M201"
PAST_LIMIT = "M202"
REWRITE_FAILED = "M203"

# M3xx: the rest of the repository
DEPENDENCY = "M301"
LAUNCHER = "M302"
NAME_IN_CONFIG = "M303"
EXTENSION = "M304"
CONTAINER = "M305"
CHECKPOINT = "M306"
LARGE_DATA = "M307"
UNREADABLE = "M308"
CONFLICT = "M309"
OUTSIDE_LINK = "M310"
VENDORED = "M311"
NOTEBOOK_MAGIC = "M312"
ABSOLUTE_IMPORT_PATH = "M313"

# These inform. They need no person, so they leave the exit status alone.
NOTES = frozenset({SEEDED_SPLIT, PROBED_API, CHECKPOINT})

TITLES = {
    UNSUPPORTED_API: "The API has no equivalent on the target",
    UNSUPPORTED_USE: "The target cannot do what this use asks for",
    KNOWN_DIFFERENCE: "The code runs, but may give another result than PyTorch",
    DOUBTFUL_MEANING: "The meaning depends on the PyTorch version that the code was written for",
    SYNTAX_TOO_NEW: "The syntax is newer than the target's Python",
    NEEDS_PYTORCH: "A third-party package needs PyTorch",
    SEEDED_SPLIT: "A split of the data rests on the global seed",
    PROBED_API: "The code asks whether PyTorch has a name, and the port lacks it",
    UNPARSABLE: "The file is not valid Python",
    PAST_LIMIT: "The file is too large or too deeply nested",
    REWRITE_FAILED: "The file could not be rewritten",
    DEPENDENCY: "A dependency has to be changed by hand",
    LAUNCHER: "The target's launcher cannot do what this command asks for",
    NAME_IN_CONFIG: "A configuration file names a PyTorch object",
    EXTENSION: "A C++ or CUDA extension is built on PyTorch",
    CONTAINER: "An image or a script installs or runs PyTorch",
    CHECKPOINT: "The file is a PyTorch checkpoint",
    LARGE_DATA: "Large data was left out of the output",
    UNREADABLE: "The file could not be read",
    CONFLICT: "A change in the source conflicts with a hand edit",
    OUTSIDE_LINK: "A link leads to code outside the source",
    VENDORED: "A package brought by --with is incomplete",
    NOTEBOOK_MAGIC: "A notebook magic uses PyTorch",
    ABSOLUTE_IMPORT_PATH: "Modules are imported from an absolute path",
}
