"""A slice of `conformance.native_aliases`: writes that no run has reached are right, or raise."""

from conformance.harness import TARGETS
from conformance.native_aliases import programs, verdicts


def test_no_write_is_silently_wrong():
    found = list(verdicts(programs(120, seed=1), *TARGETS))
    assert [(target, program) for target, program, kind, _ in found if kind == "wrong"] == []
    # Only a gradient can miss a write, so nothing else may stop a program.
    assert {kind for _, program, kind, _ in found if not program.leaf} == {"equal"}
