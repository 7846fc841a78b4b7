"""Forms that compilers emit for ordinary arithmetic, memory access and control. A fault in one hurts most."""

import re

_NUMBER = r"([bsu](16|32|64)|f32|f64|b?f16(x2)?)"
_EVERYDAY = re.compile(
    "|".join(
        [
            rf"(add|sub|mul|fma|mad|div|rem|min|max|abs|neg|sqrt|rcp)(\.(rn|lo|hi|wide))?\.{_NUMBER}",
            r"(ex2|lg2|sin|cos|rsqrt|rcp|sqrt|tanh)\.approx(\.ftz)?\.f32",
            rf"(and|or|xor|not|shl|shr|mov|selp|setp\.\w+|bfe|bfi|prmt|popc|clz)\.({_NUMBER}|pred)",
            rf"cvt(\.(rn|rzi|rni))?\.{_NUMBER}\.{_NUMBER}|cvt\.(rzi|rni|rmi|rpi)\.f32\.f32",
            rf"(ld|st)(\.(global|global\.nc|shared|local|const|param))?(\.v[24])?\.({_NUMBER}|[bsu]8)",
            r"cvta(\.to)?\.(global|shared|local)\.u64",
            r"(atom|red)(\.(global|shared))?\.(add|min|max|cas|exch)\.\w+",
            r"(shfl|vote)\.sync\..*|bar\.sync|bar\.warp\.sync|activemask\.b32|(bra|call)(\.uni)?|ret",
            r"mma\.sync\.aligned\.m16n8k16\.row\.col\.f32\..*|ldmatrix\..*\.shared\.b16",
            r"%n?(tid|ctaid)\.[xyz]|%laneid",
        ]
    )
)


def is_everyday(form: str) -> bool:
    return bool(_EVERYDAY.fullmatch(form))
