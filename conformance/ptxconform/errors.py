"""The one error that reaches the user as a message instead of a traceback."""


class SuiteError(Exception):
    """The suite could not run. The message names the cause, and the exit status is 2."""
