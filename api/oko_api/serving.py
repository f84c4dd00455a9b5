"""The pages and the API as one server, in a thread beside the fleet."""

import socket
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from importlib.metadata import version
from urllib.parse import urlencode

import uvicorn
from fastapi import FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.staticfiles import StaticFiles
from starlette.exceptions import HTTPException
from starlette.middleware.base import BaseHTTPMiddleware

from oko.refusals import Refusal
from oko.settings import Settings
from oko_api.http.errors import failure_of
from oko_api.http.guard import EVERY_ADDRESS, Access, guard, is_page
from oko_api.http.routes import api_routes
from oko_api.web.pages import page_routes
from oko_api.web.visit import ServerState, refusal_page

_GRACE_SECONDS = 5


class Server:
    """Takes its port at once, so that one in use is refused before anything else starts."""

    def __init__(self, settings: Settings, host: str, port: int) -> None:
        self.access = Access(settings, host)
        self._socket = _listen(host, port)
        self._app = _application(settings, self.access)
        shown = "127.0.0.1" if host in EVERY_ADDRESS else f"[{host}]" if ":" in host else host
        self._origin = f"http://{shown}:{self._socket.getsockname()[1]}"

    def link(self, token: str) -> str:
        return f"{self._origin}/?{urlencode({'token': token})}"

    @contextmanager
    def running(self) -> Iterator[None]:
        config = uvicorn.Config(
            self._app,
            log_config=None,
            access_log=False,  # an address can hold the token, or words that were searched for
            server_header=False,
            proxy_headers=False,
            ws="none",
            lifespan="off",
            timeout_graceful_shutdown=_GRACE_SECONDS,
        )
        server = uvicorn.Server(config)
        thread = threading.Thread(target=server.run, args=([self._socket],), daemon=True)
        thread.start()
        while thread.is_alive() and not server.started:
            time.sleep(0.01)
        try:
            yield
        finally:
            server.should_exit = True
            thread.join()


def _application(settings: Settings, access: Access) -> FastAPI:
    app = FastAPI(
        title="Oko",
        version=version("oko"),
        docs_url=None,  # these two load scripts from elsewhere
        redoc_url=None,
        # The environment could otherwise have addresses and errors exported.
        telemetry={"auto_configure": False, "tracing": False, "metrics": False, "logs": False},
    )
    app.state.settings, app.state.access, app.state.memory = settings, access, ServerState()
    app.include_router(api_routes())
    app.include_router(page_routes(), include_in_schema=False)
    app.mount("/static", StaticFiles(packages=[("oko_api.web", "static")]))
    app.add_middleware(BaseHTTPMiddleware, dispatch=guard)
    for kind in (HTTPException, RequestValidationError):
        app.add_exception_handler(kind, _answer)
    return app


def _answer(request: Request, error: Exception) -> Response:
    failure = failure_of(error)
    assert failure is not None
    if is_page(request):
        return refusal_page(request, failure)
    return failure.as_response(getattr(error, "headers", None))


def _listen(host: str, port: int) -> socket.socket:
    try:
        family = socket.AF_INET6 if ":" in host else socket.AF_INET
        listener = socket.create_server((host, port), family=family)
    except (OSError, UnicodeError, TypeError) as error:
        cause = str(getattr(error, "strerror", None) or error).partition(" (while")[0]
        raise Refusal(
            f"{host}:{port} cannot be served: {cause}; give another --host or --port"
        ) from None
    # asyncio does this only for a socket of its own, and without it each answer waits 40 ms.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener
