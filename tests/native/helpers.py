"""Record facts for cases that the harness then runs."""

from conformance.harness import facts_of_script


def recorded(sources, cases):
    """The facts of a run of these cases of `program.py`."""
    calls = "".join(f"{case.replace(':', '.')}()\n" for case in cases)
    return facts_of_script(sources, f"import program\n{calls}")
