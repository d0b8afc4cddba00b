"""One exception class for each of the library's error codes."""


class Error(RuntimeError):
    """The base of everything that Sanderling raises. `code` is a stable lower-case name."""

    code = "internal"


class InvalidArgument(Error, ValueError):
    """An input or an option is wrong."""

    code = "invalid_argument"


class InvalidModel(Error):
    """The model is damaged or breaks ONNX's rules."""

    code = "invalid_model"


class NoSuchFile(Error):
    """The model or its external data cannot be opened."""

    code = "no_such_file"


class Unsupported(Error):
    """The request is valid, but beyond what this build or provider does."""

    code = "unsupported"


class ProviderUnavailable(Error):
    """None of the providers asked for could start."""

    code = "provider_unavailable"


class DeviceFailure(Error):
    """The GPU reported a fault, or was lost."""

    code = "device_failure"


class OutOfMemory(Error):
    """The host or the device has no room for a tensor."""

    code = "out_of_memory"


class Cancelled(Error):
    """`RunOptions.terminate` ended the run."""

    code = "cancelled"


_BY_CODE = {kind.code: kind for kind in Error.__subclasses__()}


def of_code(code: str, message: bytes) -> Error:
    """Called by the extension. A message may quote names from a model that are not UTF-8."""
    return _BY_CODE.get(code, Error)(message.decode(errors="replace"))
