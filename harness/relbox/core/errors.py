"""The errors that users see as one message, without a traceback."""


class RelboxError(Exception):
    """An input was refused, or work could not go on. The message says what was expected and what to do."""


class MethodError(RelboxError):
    """The method's own fault: it raised, crashed, hung or broke the contract. A retry would end the same way."""


class InfrastructureError(RelboxError):
    """The machine's fault, such as a lost engine or a full disk. A retry may succeed."""


class UnclearError(MethodError):
    """The method was killed or its server lost. It is the method's fault only if it happens again in a new server."""
