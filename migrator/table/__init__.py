"""The rule table: the model of a rule, the loader of rule files, and look-up by PyTorch's names."""

from migrator.table.entries import TENSOR, Rule
from migrator.table.lookup import (
    RULES_FOLDER,
    TORCH_ROOTS,
    Table,
    is_torch_name,
    load_table,
    rule_paths,
    target_rule_paths,
)

__all__ = [
    "RULES_FOLDER",
    "TENSOR",
    "TORCH_ROOTS",
    "Rule",
    "Table",
    "is_torch_name",
    "load_table",
    "rule_paths",
    "target_rule_paths",
]
