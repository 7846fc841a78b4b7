"""A module past a stated limit is refused before it can use much memory."""

import json
import os
import subprocess
import sys

import pytest

CHILD = r"""
import json, resource, sys
import ptxemu

HEADER = ".version 8.5\n.target sm_86\n.address_size 64\n"
ptxemu.load(HEADER + ".entry k() { ret; }")
in_use = int(open("/proc/self/statm").read().split()[0]) * resource.getpagesize()
resource.setrlimit(resource.RLIMIT_AS, (in_use + (256 << 20),) * 2)
outcomes = {}
for name, (before, repeated, count, after) in json.load(sys.stdin).items():
    try:
        ptxemu.launch(HEADER + before + repeated * count + after)
        outcomes[name] = "ran"
    except ptxemu.Error as error:
        outcomes[name] = f"{type(error).__name__}: {error}"
json.dump(outcomes, sys.stdout)
"""
MANY = 20_000_000
KERNEL = ".entry k() { .reg .b32 r; "
TOO_DEEP = "Refused: line 4: nested more than 100 deep"

# A module is what comes before, a part that repeats, how often, and what comes after.
CASES = {
    "source size": (("", " ", 64 << 20, ""), "the limit is 67,108,864"),
    "scopes": ((KERNEL, "{", MANY, ""), TOO_DEEP),
    "scopes at the limit": ((KERNEL + "{" * 99, "}", 100, ""), "ran"),
    "parentheses": ((KERNEL + "mov.b32 r, ", "(", MANY, ""), TOO_DEEP),
    "parentheses at the limit": ((KERNEL + "mov.b32 r, " + "(" * 99 + "1", ")", 99, "; }"), "ran"),
    "unary operators": ((KERNEL + "mov.b32 r, ", "~", MANY, ""), TOO_DEEP),
    "conditionals": ((KERNEL + "mov.b32 r, ", "1?", MANY, ""), TOO_DEEP),
    "vectors": ((KERNEL + "mov.b32 r, ", "{", MANY, ""), TOO_DEEP),
    "subscripts": ((KERNEL + "mov.b32 r, ", "a[", MANY, ""), TOO_DEEP),
    "initialisers": ((".global .b8 v[1] = ", "{", MANY, ""), TOO_DEEP),
    "dimensions": ((".global .b8 v", "[1]", MANY // 2, ";"), "over 32"),
    "digits": ((KERNEL + "mov.b32 r, ", "9", MANY, "; }"), "expected a constant"),
    "registers": ((KERNEL, ".reg .b64 x<4000000000>;", 1, "}"), "limit of 4,194,304 registers"),
    "registers at the limit": ((KERNEL, "{ .reg .b64 x<4194304>; mov.b64 x4194303, 1; }", 100, "}"), "ran"),
    "numbered names": ((KERNEL, "t: .branchtargets a<200000>;", 1000, "}"), "limit of 262,144"),
    "local memory": ((KERNEL, ".local .b8 v[1000000000];", 1, "}"), "limit of 524,288"),
    "local alignment": ((KERNEL, ".local .align 1073741824 .b8 v;", 1, "}"), "limit of 524,288"),
    "global memory": (("", ".global .b64 v[4000000000];", 1, KERNEL + "}"), "global memory past its limit"),
    "more than the host has": (("", ".global .b8 v[4000000000];", 1, KERNEL + "}"), "Fault"),
}


@pytest.fixture(scope="module")
def outcomes():
    if sys.platform != "linux":
        pytest.skip("the memory cap is set in a way that only Linux honours")
    modules = json.dumps({name: parts for name, (parts, _) in CASES.items()})
    environment = os.environ | {"PTXEMU_ENGINE": "numpy"}
    done = subprocess.run(
        [sys.executable, "-c", CHILD], input=modules, env=environment, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout)


@pytest.mark.parametrize("name", CASES)
def test_limit(name, outcomes):
    assert CASES[name][1] in outcomes[name]
