from pathlib import Path

import pytest


@pytest.hookimpl(tryfirst=True)
def pytest_configure(config):
    """Here the test of each form is collected without being asked for, unless particular files are named."""
    if config.args_source is pytest.Config.ArgsSource.TESTPATHS and config.option.ptxconform is None:
        config.option.ptxconform = "emulator"


@pytest.fixture(scope="session")
def shared_hardware():
    """Other people's measurements. They are not ours to ship, so they lie beside the checkout."""
    folder = Path(__file__).parent.parent / "shared" / "hardware"
    if not folder.is_dir():
        pytest.skip("the measurements of other projects (../shared/hardware) are not beside this checkout")
    return folder
