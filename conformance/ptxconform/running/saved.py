"""Reads the results that an earlier run saved."""

import json
from pathlib import Path

from ptxconform import files
from ptxconform.errors import SuiteError
from ptxconform.model.results import FORMAT, VERSION, Results

MAX_BYTES = 512 << 20


def load_results(path: Path) -> Results:
    import msgspec  # here, since ci/record.py must run without it

    try:
        body = json.loads(files.read(path, "results", MAX_BYTES))
        if not isinstance(body, dict) or body.get("format") != FORMAT:
            raise ValueError("it is of another format")
        if msgspec.convert(body["version"], int) > VERSION:
            raise SuiteError(f"{path} is in results format {body['version']}: upgrade ptxconform")
        return msgspec.convert(body, Results)
    except (LookupError, TypeError, ValueError, RecursionError, msgspec.ValidationError) as error:
        raise SuiteError(f"{path} does not hold the results of a run: {error}") from None
