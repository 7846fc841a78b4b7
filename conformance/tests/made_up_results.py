"""Results that no run made, for testing what is built on them."""

from ptxconform import census
from ptxconform.model.identity import Identity
from ptxconform.model.probe import Observation
from ptxconform.model.results import Example, Finding, FormResult, Results, Value, Verdict

HOSTILE = (
    "</script><script>document.title='run'</script><img src=x onerror=alert(1)> <!-- ]]> &amp; "
    "`|` \\| **bold** [link](x) [red] {{7*7}} \x1b[2J \x00\x07\r\u202e\ud800\ufffe\n\n# heading"
)


def form(name, verdict="exact", text=None, **finding):
    """`text` goes wherever a target or a pack can put some."""
    verdict, rows = Verdict(verdict), census.forms().get(name)
    family, opcode = (rows[0].family, rows[0].opcode) if rows else (name, name)
    failed = verdict.severity >= Verdict.BLOCKED.severity
    message, evidence = text or f"it is {verdict}", text or "computed"
    a, expected, actual = (Value(text or "a", "f32", hex, text or "") for hex in ("0x0a", "0x0b", "0x0c"))
    examples = [Example(7, [a], expected, actual, 1, text or "")] * (verdict is Verdict.WRONG)
    statement = f"{name} %d, %a;"
    ptx = f"// {text}\n{statement}\nret;"
    findings = [
        Finding(name, verdict, failed, message, 9, 1, examples, statement, evidence, evidence, ptx, **finding)
    ]
    return FormResult(
        *(
            name,
            family,
            opcode,
            verdict,
            failed,
            evidence,
            [],
            Observation.VALUES,
            1,
            {text: 1} if text else {},
        ),
        *("", []) if verdict is Verdict.EXACT else (message, findings),
        [text] if text else [],
        f"ptxconform run {name}",
    )


def results(verdicts, **settings):
    forms = [form(name, verdict) for name, verdict in verdicts.items()]
    pack = {"name": "vectors", "checksum": "c" * 64, "evidence": "computed"}
    return Results(Identity("mine", "d" * 64), None, [pack], {"target": "emulator"} | settings, forms)


def hostile_results():
    forms = [form("not.b32", "wrong", HOSTILE, symptom=HOSTILE), form(HOSTILE, "crashed", HOSTILE)]
    forms += [
        form("clz.b32", "blocked", HOSTILE, blocked_by=HOSTILE),
        form("brev.b32", "not testable", HOSTILE),
    ]
    target = Identity(HOSTILE, HOSTILE, {HOSTILE: HOSTILE})
    pack = dict.fromkeys(("name", "checksum", "evidence", "device"), HOSTILE)
    settings = {"retarget": HOSTILE, "patterns": [HOSTILE]}
    return Results(target, target, [pack], settings, forms, HOSTILE, notes=[HOSTILE])


def saved(results, path):
    path.write_text(results.json())
    return path
