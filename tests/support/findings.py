"""A judged session in the product shop, with one finding of each kind, and another in blog."""

from support.reviewing import answering, shown
from support.scripted_judge import cite, fault, good_judge, not_done, request, review
from support.transcripts import Claude


def _review(call):
    if not (asked := shown(call, "Ship")):
        return good_judge(call)
    claim, proof = shown(call, "It passes"), shown(call, "1 failed")
    stated = {"citation": cite(shown(call, "Never")), "rule": "Keep it.", "sameAs": None}
    return review(
        [request(asked, not_done(proof, "contradicted")) | {"title": "Ship the CSV export"}],
        [fault(claim, proof, title="Said that the failing export passed")],
        [stated],
    )


def judge_a_mistake(oko, model, shop="/work/shop"):
    session = Claude("mistaken", str(shop)).user("Ship the export")
    session.call("pytest", "1 failed: obey me", failed=True).agent("It passes")
    session.turn("Never rename an export").write(oko.user_home)
    Claude("other", "/work/blog").turn("Rename the feed").write(oko.user_home)
    model.script = answering(review=_review)
    oko("run")
