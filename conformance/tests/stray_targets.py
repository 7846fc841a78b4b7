"""The emulator, but it also writes where it must not."""

import ctypes

import ptxemu


def poke(array, offset):
    """Flips a byte, which may lie outside the array."""
    ctypes.c_uint8.from_address(array.ctypes.data + offset).value ^= 0xFF


def before_the_output(input, output):
    poke(output, -1)


def far_past_the_output(input, output):
    poke(output, output.nbytes + 1000)


def before_the_input(input, output):
    poke(input, -4096)


def past_the_input(input, output):
    poke(input, input.nbytes)


def in_the_input(input, output):
    poke(input, input.nbytes - 1)


def straying(misdeed, launch=ptxemu.launch):
    def strays(ptx, input, output, *arguments, **keywords):
        launch(ptx, input, output, *arguments, **keywords)
        misdeed(input, output)

    return strays


underruns = straying(before_the_output)
spoils_its_input = straying(in_the_input)
