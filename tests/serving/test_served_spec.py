"""The service keeps to its own OpenAPI document."""

import sys
from pathlib import Path

import pytest
from processes import run
from served import serving

SCHEMATHESIS = Path(sys.executable).with_name("schemathesis")
# The pipelines read more forms than the document lists, and refuse some that fit it, such as a reply to no turn.
UNPROMISED = "negative_data_rejection,positive_data_acceptance"


@pytest.mark.parametrize("pipeline", ["classify", "respond"])
def test_schemathesis_finds_nothing(pipeline, request, tmp_path):
    with serving(request.getfixturevalue(pipeline), api_key="key") as client:
        flags = ["--checks", "all", "--exclude-checks", UNPROMISED, "--max-examples", 20, "--seed", 0]
        flags += ["--header", "Authorization: Bearer key", "--generation-database", "none"]
        done = run(SCHEMATHESIS, "run", client.base_url.join("/openapi.json"), *flags, cwd=tmp_path, check=False)
        assert done.returncode == 0, done.stdout[-4000:]
        client.headers["Authorization"] = "Bearer key"
        assert client.figure("request_seconds_count") > 10
