"""A `python:` target loads the user's own file, whatever it is called."""

import pytest

from ptxconform.errors import SuiteError
from ptxconform.targets.host import digest
from ptxconform.targets.isolated import IsolatedTarget
from ptxconform.targets.spec import Spec

SOURCE = """
import colorsys, random, sibling, sys
assert random.Random and colorsys.rgb_to_hsv and sys.argv and sibling.VALUE
def launch(*arguments, **keywords): ...
"""


def identity(module):
    target = IsolatedTarget(Spec.parse(f"python:{module}:launch"), 30)
    try:
        return target.identity()
    finally:
        target.close()


@pytest.mark.parametrize(
    ("file", "module"),
    [
        ("dir/random.py", "dir/random.py"),
        ("dir/colorsys.py", "dir/colorsys.py"),
        ("dir/sys.py", "dir/sys.py"),
        ("dir/numpy.py", "dir/numpy.py"),
        ("dir/my-emulator.v2.py", "dir/my-emulator.v2.py"),
        ("random.py", "random"),
        ("random/emulator.py", "random.emulator"),
    ],
)
def test_the_file_its_siblings_and_the_standard_modules_all_load(tmp_path, monkeypatch, file, module):
    monkeypatch.chdir(tmp_path)
    path = tmp_path / file
    path.parent.mkdir(exist_ok=True)
    path.write_text(SOURCE)
    if module == "random.emulator":
        path.with_name("__init__.py").touch()
    ((path.parent if module == file else tmp_path) / "sibling.py").write_text("VALUE = 1\n")
    assert identity(module).digest == digest([path])


def test_a_sibling_imports_the_same_module_and_not_a_package_of_that_name(tmp_path):
    (tmp_path / "mine").mkdir()
    (tmp_path / "mine/__init__.py").touch()
    (tmp_path / "mine.py").write_text("launch = print\nfrom sibling import launch\n")
    (tmp_path / "sibling.py").write_text("from mine import launch\n")
    assert identity(tmp_path / "mine.py").digest == digest([tmp_path / "mine.py"])


def test_a_missing_file_is_not_looked_for_elsewhere(tmp_path):
    with pytest.raises(SuiteError, match="there is no file at"):
        identity(tmp_path / "ptxemu.py")
