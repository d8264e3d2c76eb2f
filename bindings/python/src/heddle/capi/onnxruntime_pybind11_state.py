"""ONNX Runtime's exceptions. Each is `heddle.Error`, so any of them catches all."""

from heddle._error import Error

EngineError = EPFail = Fail = InvalidArgument = InvalidGraph = InvalidProtobuf = Error
ModelLoaded = NoModel = NoSuchFile = NotFound = NotImplemented = RuntimeException = Error
