"""What the environment says about a long run of faults."""

import os
import random


def seconds_of(variable: str, default_minutes: float) -> float:
    return float(os.environ.get(variable) or default_minutes) * 60


def fault_seed() -> int:
    """FAULT_SEED or a new one, which is printed so that the run can be repeated."""
    seed = int(os.environ.get("FAULT_SEED") or random.randrange(1 << 32))
    print(f"FAULT_SEED={seed}", flush=True)
    return seed
