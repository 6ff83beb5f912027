"""The gRPC contract in Python, for the server and the harness. `make proto` writes `method_pb2`."""

from collections.abc import Iterator
from typing import Any

from relbox_sdk.wire import method_pb2

PROTOCOL_VERSION = 2
CHUNK_BYTES = 1 << 20


def call_shapes() -> Iterator[tuple[str, str, Any, Any]]:
    """For each call: its name, its shape in gRPC's words (`unary_stream`), and its request and reply classes."""
    for call in method_pb2.DESCRIPTOR.services_by_name["Method"].methods:
        shape = "_".join("stream" if streams else "unary" for streams in (call.client_streaming, call.server_streaming))
        yield call.name, shape, getattr(method_pb2, call.input_type.name), getattr(method_pb2, call.output_type.name)
