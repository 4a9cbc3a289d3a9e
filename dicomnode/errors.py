"""Every error whose message is written for the user."""


class DicomnodeError(Exception):
    """The root; the command line prints its message without a traceback."""


class ConfigError(DicomnodeError):
    """A setting is wrong; the message names the key and the fix."""


class UnreadableError(DicomnodeError):
    """The input is damaged or past a limit, so trying again cannot help: it fails."""


class OutOfScopeError(DicomnodeError):
    """The input is sound but no single intraoral radiograph: it is skipped."""


class ModelError(DicomnodeError):
    """A method or its weights cannot be loaded."""


class LabelError(DicomnodeError):
    """Labels for training or evaluation are wrong; the message says where."""
