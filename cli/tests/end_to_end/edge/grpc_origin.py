"""The service of echo.proto, on gRPC's own library. Messages stay bytes, so it needs no generated code."""

import sys
import time
from concurrent.futures import ThreadPoolExecutor

import grpc


def once(message, context):
    context.set_trailing_metadata([("score", dict(context.invocation_metadata())["cf-waf-score"])])
    return message


def refuse(_message, context):
    context.abort(grpc.StatusCode.NOT_FOUND, "no such thing")


def chat(messages, _context):
    yield b"\x0a\x05hello"
    yield from messages


def drip(message, _context):
    for _ in range(600):
        time.sleep(0.002)
        yield message


methods = {
    "Once": grpc.unary_unary_rpc_method_handler(once),
    "Refuse": grpc.unary_unary_rpc_method_handler(refuse),
    "Chat": grpc.stream_stream_rpc_method_handler(chat),
    "Drip": grpc.unary_stream_rpc_method_handler(drip),
}
server = grpc.server(ThreadPoolExecutor(8), [grpc.method_handlers_generic_handler("Echo", methods)])
server.add_insecure_port(f"127.0.0.1:{sys.argv[1]}")
server.start()
print("listening", flush=True)
server.wait_for_termination()
