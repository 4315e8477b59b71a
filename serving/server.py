"""Puts the app on a port."""

import gc
import ipaddress
import signal
import socket
import sys

import uvicorn
from fastapi import FastAPI

_BACKLOG = 2048
# Longer than the minute for which load balancers keep a connection, so that none is closed as a request sets out.
_IDLE_SECONDS = 75


def is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"


def listen(host: str, port: int) -> socket.socket:
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    listener = socket.create_server((host, port), family=family, backlog=_BACKLOG)
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)  # or a body waits 40 ms behind its headers
    return listener


def address_of(listener: socket.socket) -> str:
    host, port = listener.getsockname()[:2]
    return f"http://[{host}]:{port}" if ":" in host else f"http://{host}:{port}"


def build_server(app: FastAPI) -> uvicorn.Server:
    """On SIGTERM or SIGINT it stops listening and finishes what it accepted. It logs no request."""
    settings = {"backlog": _BACKLOG, "timeout_keep_alive": _IDLE_SECONDS, "ws": "none", "proxy_headers": False}
    return uvicorn.Server(uvicorn.Config(app, log_config=None, access_log=False, **settings))


def serve_until_stopped(app: FastAPI, listener: socket.socket) -> None:
    """Runs the server as this process's one job. A shutdown on SIGTERM is a success."""
    server = build_server(app)
    signal.signal(signal.SIGTERM, server.handle_exit)  # uvicorn raises the signal again once it has finished
    gc.collect()
    gc.freeze()  # or each full collection would stall all requests while it walks the libraries' objects
    print(f"Serving at {address_of(listener)}", file=sys.stderr, flush=True)
    server.run([listener])
