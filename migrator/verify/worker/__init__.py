"""The half of `verify` that runs inside a framework's interpreter.

It needs only Python 3.7, NumPy and that framework. `startup/sitecustomize.py` loads it under a name of
its own, so imports are relative and never reach the tool's own code.
"""
