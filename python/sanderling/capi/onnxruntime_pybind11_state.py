"""Sanderling's exceptions under ONNX Runtime's names."""

from sanderling import _errors

Fail = RuntimeException = _errors.Error
InvalidArgument = _errors.InvalidArgument
InvalidGraph = InvalidProtobuf = _errors.InvalidModel
NoSuchFile = _errors.NoSuchFile
NotImplemented = _errors.Unsupported
EPFail = _errors.ProviderUnavailable
EngineError = _errors.DeviceFailure
