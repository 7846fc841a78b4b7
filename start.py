"""Runs the project from a checkout, in a virtual environment of its own that it sets up when needed.

python3 start.py run [ARGUMENT...]    any ptxconform command
python3 start.py test [ARGUMENT...]   the linters and the quick tests; arguments go to pytest
"""

import hashlib
import os
import subprocess
import sys
import venv
from pathlib import Path

ROOT = Path(__file__).resolve().parent
ENVIRONMENT = ROOT / ".venv"
PYTHON = str(ENVIRONMENT / "bin" / "python")


def set_up(extras: str) -> None:
    stamp = ENVIRONMENT / f"installed{extras}"
    wanted = hashlib.sha256((ROOT / "pyproject.toml").read_bytes() + os.fsencode(ROOT)).hexdigest()
    if Path(PYTHON).exists() and stamp.exists() and stamp.read_text() == wanted:
        return
    print(f"Setting up {ENVIRONMENT}. This happens once.", file=sys.stderr)
    if not (Path(PYTHON).exists() and (ENVIRONMENT / "bin" / "pip").exists()):
        venv.create(ENVIRONMENT, with_pip=True, symlinks=True, clear=True)
    install = ["install", "--quiet", "--disable-pip-version-check", "--editable", f".{extras}"]
    subprocess.run([PYTHON, "-m", "pip", *install], cwd=ROOT, stdout=sys.stderr, check=True)
    stamp.write_text(wanted)


def test(arguments: list[str]) -> int:
    pytest = ["pytest", "-n", "auto", "--dist", "worksteal", "-m", "not slow", *arguments]
    modules = ["ruff", "check"], ["ruff", "format", "--check"], ["mypy"], pytest
    lint_imports = [PYTHON, str(ENVIRONMENT / "bin" / "lint-imports"), "--no-cache", "--no-logo"]
    for command in (lint_imports, *([PYTHON, "-m", *module] for module in modules)):
        if status := subprocess.run(command, cwd=ROOT).returncode:
            return status
    return 0


def main(arguments: list[str]) -> int:
    if sys.version_info < (3, 11):  # noqa: UP036
        print("ptxconform needs Python 3.11 or later.", file=sys.stderr)
        return 2
    if not arguments:
        print(__doc__, file=sys.stderr)
        return 2
    testing = arguments[0] == "test"
    try:
        set_up("[dev]" if testing else "")
    except (OSError, subprocess.CalledProcessError) as error:
        print(f"Could not set up {ENVIRONMENT}: {error}", file=sys.stderr)
        return 2
    if testing:
        return test(arguments[1:])
    os.execv(PYTHON, [PYTHON, "-m", "ptxconform", *arguments])


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
