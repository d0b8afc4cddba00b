import json
import os
from pathlib import Path

import pytest

import sanderling


@pytest.fixture(scope="session")
def faulty_driver(tmp_path_factory):
    """The variables that put faulty_driver.cc between a process and the tests' Vulkan driver."""
    build = Path(sanderling.__file__).parents[2]
    manifest = json.loads(Path(os.environ["VK_DRIVER_FILES"]).read_text())
    real = manifest["ICD"]["library_path"]
    manifest["ICD"]["library_path"] = faulty = str(build / "tests/hardening/libfaulty_driver.so")
    path = tmp_path_factory.mktemp("driver") / "faulty.json"
    path.write_text(json.dumps(manifest))
    return {
        "VK_DRIVER_FILES": str(path),
        "SANDERLING_REAL_DRIVER": real,
        "FAULTY_DRIVER": faulty,
        "SANDERLING_CACHE": str(path.with_name("cache")),
    }
