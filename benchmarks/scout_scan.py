"""The same work for Inspect Scout: one label for each short exchange. `judging.py` runs it."""

import asyncio
import sys

from inspect_ai.model import ChatMessageAssistant, ChatMessageUser, GenerateConfig
from inspect_scout import Transcript, llm_scanner, scan, scanner, transcripts_db, transcripts_from

KINDS = ["task", "steering", "correction", "acknowledgement", "question", "remark"]


@scanner(messages="all")
def kind():
    return llm_scanner(question="What kind of message is the user's?", answer=KINDS)


async def prepare(folder, count):
    exchanges = (
        [ChatMessageAssistant(content=f"Answer {n}"), ChatMessageUser(content=f"Request {n}")]
        for n in range(count)
    )
    async with transcripts_db(f"{folder}/transcripts") as database:
        await database.insert(
            [Transcript(transcript_id=str(n), messages=each) for n, each in enumerate(exchanges)]
        )


if __name__ == "__main__":
    folder, count, in_flight, step = sys.argv[1], int(sys.argv[2]), int(sys.argv[3]), sys.argv[4]
    if step == "prepare":
        asyncio.run(prepare(folder, count))
    else:
        status = scan(
            [kind()],
            transcripts_from(f"{folder}/transcripts"),
            scans=f"{folder}/scans",
            model="openai-api/stub/scripted",
            model_config=GenerateConfig(max_connections=in_flight),
            max_transcripts=in_flight,
            display="none",
        )
        assert status.complete
        assert not status.errors
