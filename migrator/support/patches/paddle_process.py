"""What importing Paddle leaves to put right in the process."""

from __future__ import annotations

import logging
import os


def adopt_launcher() -> None:
    """Under Paddle's launcher, set the variables that a script written for `torchrun` reads."""
    environment = os.environ
    if "PADDLE_LOCAL_RANK" in environment:
        first = environment.get("PADDLE_MASTER") or environment["PADDLE_TRAINER_ENDPOINTS"].partition(",")[0]
        environment["MASTER_ADDR"], _, environment["MASTER_PORT"] = first.rpartition(":")
        for ours, theirs in (
            ("RANK", "PADDLE_TRAINER_ID"),
            ("WORLD_SIZE", "PADDLE_TRAINERS_NUM"),
            ("LOCAL_RANK", "PADDLE_LOCAL_RANK"),
            ("LOCAL_WORLD_SIZE", "PADDLE_LOCAL_SIZE"),
        ):
            environment[ours] = environment[theirs]


def restore_root_logger() -> None:
    """Importing Paddle gives the root logger a handler and a level, so `basicConfig` would do nothing."""
    for handler in logging.root.handlers[:1]:
        if "[%(levelname)8s] %(filename)s:%(lineno)s" in (getattr(handler.formatter, "_fmt", None) or ""):
            logging.root.removeHandler(handler)
            if logging.root.level == logging.INFO:
                logging.root.setLevel(logging.WARNING)
