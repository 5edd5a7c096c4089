"""Turn modules of `case_*` functions into tests that share one run of each framework."""

import ast

import pytest

from conformance.harness import PRELUDE, migrated, reference_python, run_cases
from migrator.analysis.second_derivatives import find_second_derivatives


class Runs:
    """Runs the cases that pytest selected, a framework at a time, when the first is asked for."""

    def __init__(self, modules):
        self.modules = modules
        self.second_order = {
            name for name, text in modules.items() if any(find_second_derivatives(text, ast.parse(text)))
        }
        self.outcomes = {}

    def avoids_fused_kernels(self, case):
        """One such module turns them off for its whole project, so the others are migrated apart."""
        return case.partition(":")[0] in self.second_order

    def outcome(self, request, case, framework):
        if (case, framework) not in self.outcomes:
            python, unfused = reference_python(case), self.avoids_fused_kernels(case)
            selected = [
                item.callspec.params["case"]
                for item in request.session.items
                if item.function is request.function
                and framework in ("torch", item.callspec.params["target"])
                and reference_python(item.callspec.params["case"]) == python
                and (
                    framework == "torch" or self.avoids_fused_kernels(item.callspec.params["case"]) == unfused
                )
            ]
            selected = list(dict.fromkeys(selected))
            names = {name.partition(":")[0] for name in selected}
            files = {"prelude.py": PRELUDE} | {f"{name}.py": self.modules[name] for name in names}
            if framework == "torch":
                found = run_cases(files, selected, framework, python)
            else:
                found = run_cases(migrated(files, framework, source_version="2.13"), selected, framework)
            self.outcomes.update({(name, framework): outcome for name, outcome in found.items()})
        return self.outcomes[case, framework]


def parameter(case, target, name, known_difference=None):
    marks = [pytest.mark.vision] if case.startswith("vision") else []
    if known_difference:
        marks.append(pytest.mark.xfail(reason=known_difference, strict=True))
    return pytest.param(case, target, id=f"{target}-{name}", marks=marks)
