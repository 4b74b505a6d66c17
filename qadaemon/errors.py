"""Expected failures. Each message says what was found and what to do."""


class QAError(Exception):
    """The base of every failure that qadaemon expects."""


class InputError(QAError):
    """A file, image or argument cannot be used."""


class UsageError(InputError):
    """An argument is wrong whatever the files and records hold."""


class ConfigError(QAError):
    """A configuration or phantom file is wrong."""


class NotMeasurableError(QAError):
    """These images do not allow this measurement. The message is recorded as the reason."""


class NotRecognisedError(QAError):
    """The images match no phantom beyond doubt."""


class NotFoundError(QAError):
    """No stored record has this name or number."""


class StorageError(QAError):
    """The data folder or its database cannot be used."""


class NotAllowedError(QAError):
    """The caller may not do this."""
