"""A whole `oko run` on the real transcripts and on ten times as many, with an instant model.

python benchmarks/full_run.py
"""

from bench import copy_corpus, measure, report_of, scratch

from support.model_server import Http, ModelServer, completion
from support.scripted_judge import good_judge


def uncounted(call):
    """With no counts in the reply, Oko estimates the tokens of what it sent."""
    return Http(200, {"choices": completion(good_judge(call))["choices"]})


def main():
    server, megabytes = ModelServer(), 1
    server.script = uncounted
    for _ in range(2):
        with scratch() as oko:
            size = copy_corpus(oko.user_home, megabytes)
            oko.choose(server)
            cost = measure(oko, "run", "--json", OKO_JUDGE_CONCURRENCY=32)
        report = report_of(cost)
        messages, usage = report["coverage"]["messages"], report["usage"]
        print(f"{size:.0f} MB, {messages:,} messages: {cost}")
        for key in ("calls", "inputTokens"):
            each = {question: round(own[key] / messages, 2) for question, own in usage.items()}
            print(f"  {key} a message: {sum(each.values()):.2f} {each}", flush=True)
        megabytes = size * 9.99


if __name__ == "__main__":
    main()
