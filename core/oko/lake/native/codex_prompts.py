"""What Codex's apps put around the words that a person typed."""

_ATTACHMENT_HEADINGS = ("# Files mentioned by the user:", "# Context from my IDE setup:")
_REQUEST_HEADING = "## My request for Codex:"


def typed_request(text: str) -> str:
    """Drops the list of files that Codex's desktop app and IDE extension put first."""
    if text.lstrip().startswith(_ATTACHMENT_HEADINGS) and _REQUEST_HEADING in text:
        return text.partition(_REQUEST_HEADING)[2].strip()
    return text.strip()
