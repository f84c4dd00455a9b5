"""A running `oko serve`, and a real browser to look at it."""

import shutil
from contextlib import contextmanager

import httpx
from playwright.sync_api import sync_playwright

from support.command import wait_for

CHROMIUM = next(filter(None, map(shutil.which, ("chromium", "chromium-browser"))), None)
_NO_BACKGROUND_TRAFFIC = (
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--disable-quic",
    "--no-first-run",
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
)


class Served:
    def __init__(self, oko, *flags, **environment):
        self.log = oko.folder / "serve.log"
        with self.log.open("a") as log:
            self.process = oko.start("serve", "--port", 0, *flags, stderr=log, **environment)
        self.link = self.process.stdout.readline().strip()
        assert self.link, self.log.read_text()
        self.origin, _, self.token = self.link.partition("/?token=")
        self.bearer = {"Authorization": f"Bearer {self.token}"}
        self.client = httpx.Client(base_url=self.origin, timeout=60, trust_env=False)

    def get(self, address, status=200):
        reply = self.client.get(address, headers=self.bearer)
        assert reply.status_code == status, f"{address}: {reply.text}\n{self.log.read_text()}"
        return reply

    def call(self, operation, status=200, /, **given):
        reply = self.client.post(f"/api/{operation}", json=given, headers=self.bearer)
        assert reply.status_code == status, f"{reply.text}\n{self.log.read_text()}"
        return reply.json()

    def carry_out(self, operation, **given):
        name = self.call(operation, **given)["passId"]
        wait_for(lambda: self.call("passes.show", id=name)["endedAt"])
        return self.call("passes.show", id=name)


@contextmanager
def chromium():
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=CHROMIUM, args=_NO_BACKGROUND_TRAFFIC)
