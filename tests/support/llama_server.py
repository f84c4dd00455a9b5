"""Stands in for `llama-server`, behind the key and on the port that it is given."""

import os
import sys
import threading

from support.model_server import Http, ModelServer
from support.scripted_judge import good_judge


def script(call):
    if call.path == "/health":
        return Http(200, {"status": "ok"})
    is_let_in = call.headers["authorization"] == f"Bearer {os.environ['LLAMA_API_KEY']}"
    return good_judge(call) if is_let_in else Http(401)


def option(name):
    return sys.argv[sys.argv.index(f"--{name}") + 1]


if __name__ == "__main__":
    if "broken" in option("model"):
        sys.exit("error loading model: unknown architecture")
    assert option("host") == "127.0.0.1"
    ModelServer(int(option("port"))).script = script
    threading.Event().wait()
