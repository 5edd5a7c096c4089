"""Finding codes. A code keeps its meaning in every release."""

# M1xx: PyTorch code
UNSUPPORTED_API = "M101"
UNSUPPORTED_USE = "M102"
KNOWN_DIFFERENCE = "M103"
DOUBTFUL_MEANING = "M104"
SYNTAX_TOO_NEW = "M105"
NEEDS_PYTORCH = "M106"

# M2xx: files that were copied as they are
UNPARSABLE = "M201"
PAST_LIMIT = "M202"
REWRITE_FAILED = "M203"

TITLES = {
    UNSUPPORTED_API: "The API has no equivalent on the target",
    UNSUPPORTED_USE: "The target cannot do what this use asks for",
    KNOWN_DIFFERENCE: "The code runs, but may give another result than PyTorch",
    DOUBTFUL_MEANING: "The meaning depends on the PyTorch version that the code was written for",
    SYNTAX_TOO_NEW: "The syntax is newer than the target's Python",
    NEEDS_PYTORCH: "A third-party package needs PyTorch",
    UNPARSABLE: "The file is not valid Python",
    PAST_LIMIT: "The file is too large or too deeply nested",
    REWRITE_FAILED: "The file could not be rewritten",
}
