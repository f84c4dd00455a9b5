"""The owner's token, and the secrets that pages derive from it."""

import hmac
import secrets
from urllib.parse import urlsplit

from filelock import FileLock

from oko.files import private_folder, write_private
from oko.model.origins import is_one_word
from oko.refusals import Refusal
from oko.settings import Settings

_LOOPBACK = ("localhost", "127.0.0.1", "::1")
EVERY_ADDRESS = ("0.0.0.0", "::")


class Access:
    def __init__(self, settings: Settings, host: str) -> None:
        self.token = _token(settings)
        # Browsers send a cookie to every port of a host, so it must not be the API's bearer.
        self.cookie, self.form_key = self._derived("cookie"), self._derived("forms")
        self.cookie_name = f"oko-{self._derived('name')[:8]}"
        named = settings.environment.get("OKO_ALLOWED_HOSTS", "").replace(",", " ").split()
        self._hosts = {*_LOOPBACK, host.lower(), *filter(None, map(_host_name, named))}
        self._hosts -= {*EVERY_ADDRESS}
        self._one_time: set[str] = set()

    def allows_host(self, header: str) -> bool:
        """Any port, since a tunnel or a container can change it."""
        return _host_name(header) in self._hosts

    def one_time_token(self) -> str:
        """For a browser's command line, which other users can read."""
        self._one_time.add(token := secrets.token_urlsafe(32))
        return token

    def admits(self, given: str) -> bool:
        if given in self._one_time:
            self._one_time.remove(given)
            return True
        return same(given, self.token)

    def _derived(self, purpose: str) -> str:
        return hmac.new(self.token.encode(), purpose.encode(), "sha256").hexdigest()


def same(given: str, secret: str) -> bool:
    return given.isascii() and hmac.compare_digest(given, secret)


def _host_name(authority: str) -> str | None:
    try:
        return None if "@" in authority else urlsplit(f"//{authority}").hostname
    except ValueError:
        return None


def _token(settings: Settings) -> str:
    source, token = "OKO_API_TOKEN", settings.environment.get("OKO_API_TOKEN", "").strip()
    if not token:
        path = private_folder(settings.home) / "api-token"
        with FileLock(path.with_suffix(".lock")):
            if not path.exists():
                write_private(path, secrets.token_urlsafe(32) + "\n")
        if path.stat().st_mode & 0o077:
            raise Refusal(f"other users can read {path}; remove it, and Oko makes a new token")
        source, token = str(path), path.read_text("utf-8-sig", "replace").strip()
    if not is_one_word(token):
        raise Refusal(f"{source} must hold one word of printable ASCII; mend or remove it")
    return token
