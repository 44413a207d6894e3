import os
import subprocess
from pathlib import Path

import pytest

OLD_BINARY = Path(os.environ["TEST_OLD_BINARY"])
# Routes came in the same release as transactions and compaction.
HAS_ROUTES = subprocess.run([OLD_BINARY, "help", "route"], capture_output=True).returncode == 0

collect_ignore = ["test_before_transactions.py" if HAS_ROUTES else "test_rolling.py"]


@pytest.fixture
def old_binary():
    return OLD_BINARY
