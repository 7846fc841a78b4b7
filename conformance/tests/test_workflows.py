import re
import shutil
import subprocess
from pathlib import Path

import pytest

WORKFLOWS = sorted((Path(__file__).parents[2] / "ci").glob("*.yml"))
FIRST_ON_NODE_24 = {"checkout": 5, "setup-python": 6, "upload-artifact": 6, "download-artifact": 7}


def test_actionlint_accepts_the_examples(tmp_path):
    if not shutil.which("actionlint"):
        pytest.skip("actionlint is not on PATH")
    settings = tmp_path / "actionlint.yaml"
    settings.write_text("self-hosted-runner:\n  labels: [sm_86]\n")
    done = subprocess.run(
        ["actionlint", "-config-file", settings, *WORKFLOWS], capture_output=True, text=True
    )
    assert (done.returncode, done.stdout + done.stderr) == (0, "")


@pytest.mark.parametrize("workflow", WORKFLOWS, ids=lambda path: path.name)
def test_no_action_runs_on_the_deprecated_node_20(workflow):
    """actionlint reports an action only once it cannot run at all."""
    used = re.findall(r"uses: actions/([\w-]+)@v(\d+)", workflow.read_text())
    assert used
    assert [name for name, major in used if int(major) < FIRST_ON_NODE_24[name]] == []
