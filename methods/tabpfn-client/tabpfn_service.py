"""Signing in to Prior Labs' service, waiting out its rate limits, and reading its size limits."""

import os
import time
from collections.abc import Generator
from typing import Any

import httpx
import sklearn.base  # noqa: F401  # Most of the client's import time, paid here once instead of in every trial.

VERSION = "v3"
_ATTEMPTS = 10
_LONGEST_WAIT_SECONDS = 300


class RetryWhenThrottled(httpx.Auth):
    """Sends a request again after HTTP 429. The client itself gives up at once.

    An authentication flow is httpx's hook for resending; this one adds no credentials.
    """

    def auth_flow(self, request: httpx.Request) -> Generator[httpx.Request, httpx.Response, None]:
        response = yield request
        for attempt in range(_ATTEMPTS - 1):
            asked = response.headers.get("Retry-After", "")
            seconds = int(asked) if asked.isdecimal() else min(2**attempt, 60)
            # A longer wait means that the quota is spent, which the user should hear now.
            if response.status_code != httpx.codes.TOO_MANY_REQUESTS or seconds > _LONGEST_WAIT_SECONDS:
                return
            print(f"The TabPFN service is throttling requests; trying again in {seconds} s.")
            time.sleep(seconds)
            response = yield request


def connect() -> Any:
    """The `tabpfn_client` module, signed in. It reads its address on import, and that arrives with the secrets."""
    os.environ["TABPFN_DISABLE_TELEMETRY"] = "1"
    import tabpfn_client

    tabpfn_client.client.ServiceClient.httpx_client.auth = RetryWhenThrottled()
    tabpfn_client.init()
    return tabpfn_client


def limits() -> tuple[Any, int]:
    """The model's `ModelLimit`, and the most bytes that one uploaded table may take in memory."""
    client = connect()
    settings = client.client.ServiceClient.get_settings()
    if settings is None:
        raise RuntimeError("The TabPFN service did not state its size limits, so nothing was sent. Try again later.")
    return client.utils.model_limit_from_version(VERSION, settings.model_limits), settings.dataset_max_size_bytes
