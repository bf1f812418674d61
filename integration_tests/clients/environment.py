"""Where `make test-clients` has put the binary, the wheel and the virtual environments."""

import os
from pathlib import Path

BINARY = Path(os.environ["DESTINATION_BINARY"])
WHEEL = Path(os.environ["WHEEL"])
VENVS = Path(os.environ["VENVS"])

# PyAirbyte reads these when it is imported, so they cannot be set from a fixture.
for switch in ("AIRBYTE_OFFLINE_MODE", "DO_NOT_TRACK"):
    assert os.environ.get(switch), f"{switch} must be set, as `make test-clients` does"
