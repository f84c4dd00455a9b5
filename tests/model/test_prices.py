"""Prices, from the table and from the operator, and how a bill is worded."""

from dataclasses import replace
from decimal import Decimal
from pathlib import Path

import pytest

from oko.model.agents.claude import Claude
from oko.model.bills import Bill
from oko.model.compatible import Compatible
from oko.model.exchange import Call, Request
from oko.model.named import Ollama
from oko.model.prices import PricedCall, price, price_in_words
from oko.model.stated_prices import stated_price
from oko.refusals import Refusal
from oko.settings import Settings
from oko_store.judging.calls import usage_of

OPENAI, ANTHROPIC = "https://api.openai.com", "https://api.anthropic.com"
GEMINI = "https://generativelanguage.googleapis.com"


class OnPlan(Compatible):
    billing, vendor = "plan", "anthropic"


class Local(Compatible):
    billing = "free"


def at(origin, model, kind=Compatible):
    return kind(origin, model, "key")


@pytest.mark.parametrize(
    ("service", "words"),
    [
        (at(OPENAI, "gpt-4o"), "$0.35"),
        (at(OPENAI, "no-such-model"), "price unknown"),
        (at("https://openrouter.ai/api", "openrouter/auto"), "price unknown"),
        (at("https://gateway.example.org", "gpt-4o"), "price unknown"),
        (at("https://api.openai.com.example.org", "gpt-4o"), "price unknown"),
        (at("http://127.0.0.1:1", "gpt-4o"), "price unknown"),
        (at("http://127.0.0.1:1", "gpt-4o", Local), "no charge"),
        (at(OPENAI, "claude-haiku-4-5", OnPlan), "paid from your plan ($0.15 at list prices)"),
        (at(OPENAI, "no-such-model", OnPlan), "paid from your plan"),
    ],
)
def test_a_price_needs_both_the_vendor_and_the_model(service, words):
    assert price_in_words(service, price(service, 100_000, 10_000)) == words


def test_cached_tokens_have_their_own_rates_and_reasoning_is_paid_once():
    parts = {"cache_read_tokens": 6000, "cache_write_tokens": 3000, "reasoning_tokens": 900}
    call = Call("", "", 200, "", 10_000, 1000, **parts)

    priced = PricedCall.of(call, Request("reading", "", ""), at(ANTHROPIC, "claude-haiku-4-5"))

    usage = usage_of([priced, priced])
    assert usage.cost == pytest.approx(2 * (1000 + 6000 * 0.1 + 3000 * 1.25 + 1000 * 5) / 1e6)
    assert (usage.cache_read_tokens, usage.reasoning_tokens) == (12_000, 1800)


def test_a_call_to_an_alias_is_priced_as_the_model_that_answered():
    call, request = Call("", "", 200, "", 100_000, 10_000), Request("reading", "", "")

    priced = PricedCall.of(call, request, at(OPENAI, "alias", OnPlan), "claude-haiku-4-5")

    assert usage_of([priced]).words == "paid from your plan ($0.15 at list prices)"


def test_many_short_prompts_do_not_pay_the_rate_of_one_long_one():
    service = at(GEMINI, "gemini-3.1-pro-preview")

    assert price(service, 1_000_000, 0, calls=100) == 2
    assert price(service, 1_000_000, 0) == 4


def test_a_stated_price_replaces_the_tables(tmp_path):
    (tmp_path / "prices.toml").write_text('"gpt-4o" = {input = 1, output = 4.5, cache_read = 0.1}')
    service = replace(at(OPENAI, "gpt-4o"), stated_price=stated_price(tmp_path, "gpt-4o"))

    cached = {"cache_read_tokens": 1_000_000, "cache_write_tokens": 1_000_000}
    assert price(service, 3_000_000, 1_000_000, **cached) == Decimal("6.6")
    assert stated_price(tmp_path, "another") is None


@pytest.mark.parametrize(
    "text",
    [
        "m = ",
        "m = 3",
        "m = {input = 1}",
        "m = {input = -1, output = 1}",
        "m = {input = nan, output = 1}",
        "m = {input = '1', output = 1}",
        "m = {input = 1, output = 1, cached = 1}",
        "gpt-5.1 = {input = 1, output = 1}",
    ],
)
def test_an_unusable_price_is_refused_with_an_example(tmp_path, text):
    (tmp_path / "prices.toml").write_text(text)

    with pytest.raises(Refusal, match=r'prices\.toml .* as in "m" = \{ input'):
        stated_price(tmp_path, "m")


@pytest.mark.parametrize(
    ("parts", "cost", "words"),
    [
        ([Bill.of(2, None), Bill.of(0, None)], None, "price unknown"),
        ([Bill.of(2, None), Bill.of(1, 1.5)], 1.5, "$1.50 plus 2 calls of unknown price"),
        ([Bill.of(1, 0.004), Bill.of(1, 0)], 0.004, "$0.0040"),
        ([Bill.of(1, 0.00001)], 0.00001, "under $0.0001"),
        (
            [Bill.of(1, 2), Bill.of(1, 5, on_plan=True), Bill.of(1, None, on_plan=True)],
            2,
            "$2.00, and 2 calls paid from your plan",
        ),
    ],
)
def test_a_total_says_what_it_leaves_out(parts, cost, words):
    total = Bill.total(parts)

    assert (total.cost, total.words) == (cost, words)


def test_an_agent_programs_alias_has_a_price_and_a_key_is_billed():
    program = Claude("claude", "opus", Path("claude"), "")
    keyed = program.in_environment(Settings.read({"HOME": "/", "ANTHROPIC_API_KEY": "made-up"}))

    assert price(program, 1000, 0) > 0
    assert (program.billing, keyed.billing) == ("plan", "metered")


@pytest.mark.parametrize(
    ("origin", "model", "billing"),
    [
        ("http://127.0.0.1:11434", "qwen3", "free"),
        ("http://127.0.0.1:11434", "qwen3:480b-cloud", "metered"),
        ("https://ollama.com", "qwen3", "metered"),
    ],
)
def test_ollama_is_free_only_on_the_users_own_machines(origin, model, billing):
    assert Ollama(origin, model, "none").billing == billing
