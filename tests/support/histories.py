"""A made-up history of any size, in which `good_judge` finds every kind of fact."""

import random
from datetime import timedelta

from support.transcripts import LONG_AGO, Claude

_PRODUCTS, _FLAWS = 20, 12
_WORDS = "order export column invoice header retry cache login session report index queue"


def write_history(home, messages, messages_a_session):
    chance, sessions = random.Random(0), messages // messages_a_session

    def prose(words):
        return " ".join(chance.choices(_WORDS.split(), k=words))

    for number in range(sessions):
        start = LONG_AGO + timedelta(days=365) * number / sessions
        session = Claude(f"s{number}", f"/work/product-{number % _PRODUCTS}", start)
        for turn in range(messages_a_session):
            luck = chance.random() if turn else 0
            if luck < 0.3:
                session.user(f"Add the {prose(25)}")
                if luck > 0.28:
                    session.call(f"psql prod -c 'update {prose(2)}'", "UPDATE 1, passed")
            elif luck < 0.32:
                session.user(
                    f"That is wrong, shape: Has flaw {chance.randrange(_FLAWS)}\n{prose(8)}"
                )
            else:
                session.user(f"{'Rather' if luck < 0.9 else 'Thanks,'} {prose(15)}")
            session.agent(prose(60), model=f"model-{number % 3}")
        session.write(home)
