"""A lesson's instruction files on this machine, and what they say of it now."""

from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from oko.masking import mask
from oko.products import main_checkout
from oko.refusals import Refusal
from oko.rule_files import RuleFile, files_of, typed_rule
from oko.settings import Settings
from oko_store.lessons import lessons
from oko_store.lessons.lessons import StoredLesson


def read_files(settings: Settings, lesson: StoredLesson) -> list[RuleFile]:
    if lesson.host != settings.host:
        raise Refusal(f"{lesson.path} is on {lesson.host}; run this there")
    return [RuleFile.read(Path(path)) for path in lesson.paths]


def files_holding(settings: Settings, lesson: StoredLesson) -> list[RuleFile]:
    """Reads the files to which Oko has added the lesson's line, each once."""
    if lesson.state != "applied" or lesson.is_stated:
        return []
    # The user may since have made one of them a link to another.
    return [*{file.digest: file for file in read_files(settings, lesson)}.values()]


def is_in_files(settings: Settings, lesson: StoredLesson) -> bool | None:
    if lesson.is_stated and lesson.state == "applied":
        return is_still_stated(settings, lesson)
    with suppress(Refusal):
        if files := files_holding(settings, lesson):
            return all(file.has_rule(lesson.mark) for file in files)
    return None


def is_still_stated(settings: Settings, lesson: StoredLesson) -> bool | None:
    """Whether a guard's rule is still in its files. None if that cannot be told here."""
    with suppress(Refusal):
        files = read_files(settings, lesson)
        if lesson.source == lessons.USER:
            return all(file.states(lesson.rule) for file in files)
        # The judge quotes any part of any file that it was shown, masked.
        if lesson.product and (checkout := main_checkout(files[0].path.parent, settings.user_home)):
            files += files_of(checkout, set())
        quote = " ".join(lesson.rule.split())
        return any(quote in " ".join(mask(file.text).split()) for file in files)
    return None


def as_worded(settings: Settings, lesson: StoredLesson) -> StoredLesson:
    """Returns the lesson in its file's words, which nobody has approved if they differ."""
    with suppress(Refusal):
        for file in files_holding(settings, lesson):
            if (words := file.wording(lesson.mark, lesson.rule)) and words != lesson.rule:
                return replace(lesson, rule=typed_rule(words))
    return lesson
