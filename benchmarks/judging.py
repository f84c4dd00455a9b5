"""`oko tasks read` against a model that takes 500 ms, with 128 calls in flight.

python benchmarks/judging.py [--messages 10000] [--slow-share 0.05] [--scout PYTHON]
"""

import argparse
import random
import time
from pathlib import Path

from bench import measure, measure_program, report_of, scratch

from support.histories import write_history
from support.model_server import Http, ModelServer, completion
from support.scripted_judge import good_judge

IN_FLIGHT, SECONDS, SLOW_SECONDS = 128, 0.5, 3


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--messages", type=int, default=10_000)
    parser.add_argument("--slow-share", type=float, default=0, help="Of calls that take 3 s.")
    parser.add_argument("--scout", help="A Python that has inspect-scout and openai, to run too.")
    options = parser.parse_args()
    server, chance = ModelServer(), random.Random(0)

    def paced(call):
        time.sleep(SLOW_SECONDS if chance.random() < options.slow_share else SECONDS)
        server.calls.clear()
        if call.question == "reading":
            return good_judge(call)
        return Http(200, completion("It is a task.\n\nANSWER: A") | {"model": "scripted"})

    server.script = paced
    ceiling = IN_FLIGHT / (SECONDS + options.slow_share * (SLOW_SECONDS - SECONDS))

    def say(name, judgments, cost):
        rate, each = judgments / cost.wall, 1000 * cost.total_cpu / judgments
        print(
            f"{name}: {rate:.0f}/s, {rate / ceiling:.0%} of {ceiling:.0f}/s, {each:.1f} CPU ms each"
        )
        print(f"  {cost}; at most {server.most_in_flight} in flight", flush=True)

    with scratch() as oko:
        write_history(oko.user_home, options.messages, messages_a_session=50)
        oko.choose(server)
        oko("run", "--no-judge", timeout=900)
        cost = measure(oko, "tasks", "read", "--json", OKO_JUDGE_CONCURRENCY=IN_FLIGHT)
        say("Oko", len(report_of(cost)["read"]), cost)
        if options.scout:
            script, count = Path(__file__).with_name("scout_scan.py"), options.messages // 10
            command = [options.scout, script, oko.folder / "scout", count, IN_FLIGHT]
            environment = oko.variables(STUB_API_KEY="none", STUB_BASE_URL=f"{server.origin}/v1")
            measure_program([*command, "prepare"], environment)
            server.most_in_flight = 0
            say("Inspect Scout", count, measure_program([*command, "scan"], environment))


if __name__ == "__main__":
    main()
