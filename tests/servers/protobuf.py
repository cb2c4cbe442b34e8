"""Writing protobuf messages, and serving them over gRPC, with no generated code."""

from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from inspect import isgeneratorfunction

import grpc


def field(number, *parts):
    """Text, or a nested message that is made of the parts."""
    value = b"".join(each.encode() if isinstance(each, str) else each for each in parts)
    size, head = len(value), [number << 3 | 2]
    while size >= 0x80:
        head.append(size & 0x7F | 0x80)
        size >>= 7
    return bytes([*head, size]) + value


@contextmanager
def serving(socket, services):
    """`services` maps each one's name to its methods, which take and give bytes. A generator streams."""
    server = grpc.server(ThreadPoolExecutor(4))
    for name, methods in services.items():
        handlers = {method: _handler(answer) for method, answer in methods.items()}
        server.add_generic_rpc_handlers([grpc.method_handlers_generic_handler(name, handlers)])
    server.add_insecure_port(f"unix:{socket}")
    server.start()
    try:
        yield
    finally:
        server.stop(None).wait()


def _handler(answer):
    streams = isgeneratorfunction(answer)
    return (grpc.unary_stream_rpc_method_handler if streams else grpc.unary_unary_rpc_method_handler)(answer)
