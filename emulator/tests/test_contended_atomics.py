"""Atomics that meet at an address take their turns in thread order."""

import numpy as np
import pytest

import ptxemu
from machine_support import engine, kernel  # noqa: F401


def signed(word):
    return word - (word >> 31 << 32)


def float_sum(old, b, c):
    return int(np.array([old, b], np.uint32).view(np.float32).sum().view(np.uint32))


MODELS = {
    "add.u32": lambda old, b, c: (old + b) % 2**32,
    "add.f32": float_sum,
    "min.s32": lambda old, b, c: min(old, b, key=signed),
    "max.u32": lambda old, b, c: max(old, b),
    "and.b32": lambda old, b, c: old & b,
    "or.b32": lambda old, b, c: old | b,
    "xor.b32": lambda old, b, c: old ^ b,
    "exch.b32": lambda old, b, c: b,
    "cas.b32": lambda old, b, c: c if old == b else old,
    "inc.u32": lambda old, b, c: 0 if old >= b else old + 1,
    "dec.u32": lambda old, b, c: b if old == 0 or old > b else old - 1,
}


def values(random, operation, count):
    """Few distinct ones, so that runs of turns change nothing, and then one does."""
    if operation == "add.f32":
        return random.choice(np.float32([0, 0, 1, -0.3, 1e8]), count).view(np.uint32)
    pool = random.permutation(np.uint32([0, 1, 2, 3, 7, 2**31, 2**32 - 1]))[: random.integers(2, 8)]
    return random.choice(pool, count, p=random.dirichlet([0.4] * len(pool)))


@pytest.mark.usefixtures("engine")
@pytest.mark.parametrize("operation", MODELS)
def test_against_a_sequential_model(operation):
    body = f"""ld.param.u64 %a0, [words]; mad.wide.u32 %a1, %i, 16, %buffer;
        ld.v4.u32 {{%r0, %r1, %r2, %r3}}, [%a1]; mad.wide.u32 %a0, %r0, 4, %a0; setp.ne.u32 %p0, %r3, 0;
        @%p0 atom.{operation} %r3, [%a0], %r1{", %r2" * ("cas" in operation)}; st.u32 [%a1+12], %r3;"""
    module, random = ptxemu.load(kernel(body, parameters=", .param .u64 words")), np.random.default_rng(86)
    for _ in range(25):
        count, places = random.choice([1, 2, 5, 33, 200]), random.choice([1, 2, 7, 60])
        addresses = random.choice(places, count, p=random.dirichlet([0.5] * places))
        columns = addresses, values(random, operation, count), values(random, operation, count)
        turns = np.column_stack([*columns, random.random(count) < 0.9]).astype(np.uint32)
        words = values(random, operation, places)
        model, found = words.tolist(), []
        for at, b, c, takes_part in turns.tolist():
            found.append(model[at] if takes_part else 0)
            model[at] = MODELS[operation](model[at], b, c) if takes_part else model[at]
        ptxemu.launch(module, turns, words, block=count)
        assert (turns[:, 3].tolist(), words.tolist()) == (found, model)


ONE, QUIET, SIGNALLING, QUIET_BIT = 0x3FF << 52, 0xFFF8000000000001, 0x7FF0000000000002, 1 << 51


@pytest.mark.usefixtures("engine")
@pytest.mark.parametrize("generic", [False, True])
@pytest.mark.parametrize(
    ("old", "b", "in_global", "in_shared"),
    [
        (QUIET, ONE, QUIET, QUIET),
        (SIGNALLING, ONE, SIGNALLING, SIGNALLING | QUIET_BIT),
        (ONE, SIGNALLING, SIGNALLING, SIGNALLING | QUIET_BIT),
        (QUIET, SIGNALLING, SIGNALLING, QUIET),
        (SIGNALLING, QUIET, QUIET, SIGNALLING | QUIET_BIT),
    ],
)
def test_which_f64_nan_is_stored(old, b, in_global, in_shared, generic):
    body = f"""ld.global.b64 %a0, [%buffer]; ld.global.b64 %a1, [%buffer+8]; st.shared.b64 [word], %a0;
        red{".global" * (not generic)}.add.f64 [%buffer], %a1; red{".shared" * (not generic)}.add.f64 [word], %a1;
        ld.shared.b64 %a0, [word]; st.global.b64 [%buffer+8], %a0;"""
    words = np.array([old, b], np.uint64)
    ptxemu.launch(kernel(body, ".shared .b64 word;"), words)
    assert words.tolist() == [in_global, in_shared]
