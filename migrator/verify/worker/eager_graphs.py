"""Run OneFlow's `nn.Graph` eagerly in a followed command, where a compiled one would hide its steps."""

from __future__ import annotations

from typing import Any

_EAGER = "nn.Graph ran eagerly, so that its steps could be followed. --export runs modules compiled."


def run_graphs_eagerly(flow: Any, remarks: list[str]) -> None:
    def call(graph: Any, *args: Any, **kwargs: Any) -> Any:
        remarks.append(_EAGER)
        with flow.enable_grad() if graph._opts else flow.no_grad():
            result = graph.build(*args, **kwargs)
        for added in graph._opts:
            optimiser, scheduler = added["optim"], added.get("lr_sch")
            if any("clip_grad_max_norm" in group for group in optimiser.param_groups):
                optimiser.clip_grad()
            optimiser.step()
            optimiser.zero_grad()
            if scheduler:
                scheduler.step()
        return result

    flow.nn.Graph.__setattr__ = object.__setattr__  # its own swaps each module for a proxy
    flow.nn.Graph.__call__ = call
