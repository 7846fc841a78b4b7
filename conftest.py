from pathlib import Path

import pytest


@pytest.fixture(scope="session")
def shared_hardware():
    """Other people's measurements. They are not ours to ship, so they lie beside the checkout."""
    folder = Path(__file__).parent.parent / "shared" / "hardware"
    if not folder.is_dir():
        pytest.skip("the measurements of other projects (../shared/hardware) are not beside this checkout")
    return folder
