"""What one kernel needs, with all that it may call."""

from dataclasses import dataclass
from functools import lru_cache

from ptxemu import card
from ptxemu.program.linking import RESERVED, callees_first, lay_out_shared
from ptxemu.program.module import Program
from ptxemu.program.ops import CARRY, FrameSlot, Op, Register, Routine
from ptxemu.syntax import tree


@dataclass(eq=False)
class Kernel:
    program: Program
    routine: Routine
    routines: list[Routine]
    parameters: list[FrameSlot]
    register_offsets: dict[Register, int]
    """The bytes of one thread's registers that come before each. The widest come first, for alignment."""
    register_bytes: int
    shared_addresses: dict[tree.Variable, int]
    static_shared: int
    dynamic_shared_start: int
    static_stack: int
    stack_grows: bool
    """It recurses or allocates, so no bound on its stack is known."""
    blocks_communicate: bool

    @property
    def name(self) -> str:
        return self.routine.name

    @property
    def reserved_shared(self) -> int:
        """The bytes at the start of shared memory that are the driver's, and count towards no limit."""
        return card.RESERVED_SHARED * (RESERVED in self.shared_addresses)


@lru_cache(maxsize=1024)
def kernel_of(program: Program, name: str) -> Kernel:
    routine = program.kernels[name]
    routines = callees_first([routine], program.addressed.values())
    registers = sorted((CARRY, *(r for each in routines for r in each.registers)), key=lambda r: -r.type.size)
    offsets, register_bytes = {}, 0
    for register in registers:
        offsets[register] = register_bytes
        register_bytes += register.type.size
    addresses, static_shared, dynamic_start = lay_out_shared(routines)
    position = {each: index for index, each in enumerate(routines)}
    recurses = any(
        each.calls_indirectly or any(position[callee] >= position[each] for callee in each.callees)
        for each in routines
    )
    frames = sum(each.frame_size + 2 * each.frame_alignment for each in routines[:-1])
    return Kernel(
        program=program,
        routine=routine,
        routines=routines,
        parameters=[slot for slot in routine.parameters if isinstance(slot, FrameSlot)],
        register_offsets=offsets,
        register_bytes=register_bytes,
        shared_addresses=addresses,
        static_shared=static_shared,
        dynamic_shared_start=dynamic_start,
        static_stack=min(routine.frame_size + frames, card.MAX_LOCAL),
        stack_grows=recurses or any(op.form.opcode == "alloca" for each in routines for op in each.ops),
        blocks_communicate=any(_reaches_other_blocks(op) for each in routines for op in each.ops),
    )


def _reaches_other_blocks(op: Op) -> bool:
    return op.communicates and op.form.space != "shared" and op.form.opcode != "mbarrier"
