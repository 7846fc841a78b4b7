"""Integer programs: divergent loops, recursion and long arithmetic."""

from ptxconform.oracle.families.program.rows import Integers, Reference, Row, by_name, lines
from ptxconform.oracle.tools.scenarios import WORD, as_signed


def collatz(x: Integers) -> Row:
    def steps(n: int) -> int:
        return 0 if n == 1 else 1 + steps(3 * n + 1 if n % 2 else n // 2)

    return [[min(steps(n), 60) for n in x]]


def interpreter(code: Integers) -> Row:
    return [[_interpret(program) for program in lines(code, 12)]]


def _interpret(program: Integers) -> int:
    a, b, remaining = 1, 2, iter(program)
    for byte in remaining:
        operand, operation = divmod(byte, 8)
        match operation:
            case 0:
                a += operand
            case 1:
                a *= b | 1
            case 2:
                b ^= a << operand
            case 3:
                a = (a - b) & WORD
                b += a // (operand + 1)
            case 4:
                b += a // (operand + 1)
            case 5 if a % 2:
                next(remaining, None)
            case 6:
                a = as_signed(a, 32) >> operand % 4
            case 7 if operand < 8:
                break
        a, b = a & WORD, b & WORD
    return a ^ b


def modular_power(base: Integers, exponent: Integers, modulus: Integers) -> Row:
    return [list(map(pow, base, exponent, modulus))]


def breadth_first(edges: Integers) -> Row:
    distances = {0: 0}
    queue = [0]
    for nearer in queue:
        for node, targets in enumerate(lines(edges, 2)):
            if nearer in targets and node not in distances:
                distances[node] = distances[nearer] + 1
                queue.append(node)
    return [[distances.get(node, -1) for node in range(len(edges) // 2)]]


def tree_fold(x: Integers) -> Row:
    def fold(seed: int, depth: int) -> int:
        if depth == 0 or seed % 5 == 0:
            return seed
        left = fold((seed * 7 + 1) & WORD, depth - 1)
        return (left * 33 + (fold(seed ^ left >> 3, depth - 1) ^ seed) + depth) & WORD

    return [[fold(seed, 4) for seed in x]]


def recursive_range(x: Integers) -> Row:
    def spread(part: Integers) -> int:
        half = len(part) // 2
        return spread(part[:half]) + 2 * spread(part[half:]) + max(part) - min(part) if half else 0

    parts = [line[: 1 + thread % 8] for thread, line in enumerate(lines(x, 8))]
    return [min(part) for part in parts], [max(part) for part in parts], [spread(part) for part in parts]


def mutual_recursion(x: Integers) -> Row:
    def follow(number: int, depth: int) -> int:
        if depth == 0:
            return number
        rest, rule = divmod(number, 3)
        inner = follow(rest, depth - 1)
        return (inner + rest, inner * (rest | 1), ~inner ^ rest)[rule]

    return [[follow(number, 3) for number in x]]


_COLUMNS = ((0, 4, 8, 12), (1, 5, 9, 13), (2, 6, 10, 14), (3, 7, 11, 15))
_DIAGONALS = ((0, 5, 10, 15), (1, 6, 11, 12), (2, 7, 8, 13), (3, 4, 9, 14))


def chacha(state: Integers) -> Row:
    blocks = [_chacha_block(state[thread::64]) for thread in range(64)]
    return [[block[word] for word in range(16) for block in blocks]]


def _chacha_block(start: Integers) -> Integers:
    x = list(start)
    for a, b, c, d in (_COLUMNS + _DIAGONALS) * 4:
        for total, term, turned, bits in ((a, b, d, 16), (c, d, b, 12), (a, b, d, 8), (c, d, b, 7)):
            x[total] = (x[total] + x[term]) & WORD
            mixed = x[turned] ^ x[total]
            x[turned] = (mixed << bits | mixed >> 32 - bits) & WORD
    return [before + after for before, after in zip(start, x, strict=True)]


def wide_product(a: Integers, b: Integers) -> Row:
    def numbers(limbs: Integers) -> Integers:
        return [sum(limb << 64 * place for place, limb in enumerate(line)) for line in lines(limbs, 4)]

    return [[x * y >> 64 * place for x, y in zip(numbers(a), numbers(b), strict=True) for place in range(8)]]


REFERENCES: dict[str, Reference] = {
    **by_name(collatz, interpreter, modular_power, breadth_first),
    **by_name(tree_fold, recursive_range, mutual_recursion, chacha, wide_product),
}
