"""What a request may hold, as the operations declare it."""

import pytest
from pydantic import ValidationError

from oko_api.operations.registry import all_operations


@pytest.mark.parametrize(
    ("name", "fields", "local"),
    [
        ("gateway.send", {"prompt": "Hello"}, {"router": "http://127.0.0.1:1"}),
        ("sessions.send", {"id": "claude:a", "text": "Go on"}, {"socket": "/tmp/tmux"}),
        ("tasks.derive", {"maxTokens": 10}, {"write": False}),
        ("tasks.read", {"since": "7d"}, {"until": "1d"}),
    ],
)
def test_what_a_declaration_leaves_out_is_refused(name, fields, local):
    request = all_operations()[name].request
    assert len(request.model_validate(fields).model_fields_set) == len(fields)

    with pytest.raises(ValidationError, match="Extra inputs are not permitted"):
        request.model_validate(fields | local)
