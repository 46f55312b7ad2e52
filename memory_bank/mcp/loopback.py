"""Serving over HTTP: on loopback only, behind a bearer key, and to no foreign web page."""

import os
import secrets
import socket
import sys

import uvicorn
from mcp.server.transport_security import TransportSecurityMiddleware, TransportSecuritySettings
from starlette.requests import Request
from starlette.responses import PlainTextResponse, Response
from starlette.types import ASGIApp, Receive, Scope, Send

from memory_bank import files, places
from memory_bank.errors import MemoryBankError

KEY_VARIABLE = "MB_MCP_KEY"
_LOCAL_HOSTS = ("127.0.0.1", "localhost")
_SECURITY = TransportSecuritySettings(
    allowed_hosts=[f"{host}:*" for host in _LOCAL_HOSTS],
    allowed_origins=[f"http://{host}:*" for host in _LOCAL_HOSTS],
)


async def serve(app: ASGIApp, port: int) -> None:
    """Serve until interrupted. Port 0 is any free port."""
    key, key_source = _load_key()
    listener = _listen(port)
    bound_port = listener.getsockname()[1]
    print(f"Serving http://127.0.0.1:{bound_port}/mcp with the bearer key in {key_source}", file=sys.stderr)
    config = uvicorn.Config(_require_key(app, key), log_level="error", ws="none", timeout_graceful_shutdown=1)
    await uvicorn.Server(config).serve([listener])


def _load_key() -> tuple[str, str]:
    """Return the key, and where the user finds it. The first use creates one."""
    given = os.environ.get(KEY_VARIABLE, "").strip()
    if given:
        return given, KEY_VARIABLE
    path = os.path.join(places.config_dir(), "mcp-key")
    with files.locked(os.path.join(places.state_dir(), "mcp-key.lock")):
        if not files.read_text(path).strip():
            files.make_private_dir(places.config_dir())
            files.write_atomic(path, secrets.token_urlsafe(32) + "\n", mode=files.PRIVATE_FILE)
    return files.read_text(path).strip(), path


def _listen(port: int) -> socket.socket:
    try:
        listener = socket.create_server(("127.0.0.1", port))
    except OSError as error:
        raise MemoryBankError(f"port {port} cannot be used ({os.strerror(error.errno or 0)}); give another") from None
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener


def _require_key(app: ASGIApp, key: str) -> ASGIApp:
    async def guarded(scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "http":
            refusal = await _refusal(Request(scope), key)
            if refusal:
                await refusal(scope, receive, send)
                return
        await app(scope, receive, send)

    return guarded


async def _refusal(request: Request, key: str) -> Response | None:
    """Return the answer to a request from a foreign host or origin, or to one without the key."""
    refusal = await TransportSecurityMiddleware(_SECURITY).validate_request(request)
    if refusal:
        return refusal
    scheme, _, given = request.headers.get("authorization", "").partition(" ")
    if scheme.lower() == "bearer" and secrets.compare_digest(given.encode(), key.encode()):
        return None
    return PlainTextResponse("Send `Authorization: Bearer KEY`.", 401, {"WWW-Authenticate": "Bearer"})
