"""Reading a file in two parts, with only the reader's stored progress between them."""

import msgspec

from oko.lake.transcript import Progress


def assert_resumes_alike(reader, path):
    """Checks each line where the reader says that it can resume. Returns how many there are."""
    whole, stored, given = reader(path), {}, []

    def records():
        for record in whole.records():
            if whole.can_resume():
                progress = msgspec.json.encode(whole.progress())
                stored.setdefault(whole.reached.line, (progress, len(given)))
            yield record

    for event in whole.events(records()):
        given.append(event)  # one at a time, since `records` counts them
    for progress, before in stored.values():
        rest = reader(path)
        rest.resume(msgspec.json.decode(progress, type=Progress))
        assert list(rest.events()) == given[before:]
        assert rest.directories == whole.directories
        assert rest.tally.unknown_types == whole.tally.unknown_types
    return len(stored)
