"""The registry's JSON API."""

import itertools
import math
import random
from collections.abc import Mapping
from typing import TYPE_CHECKING, TypeVar
from urllib.parse import urlencode

from jaxdepot import __version__
from jaxdepot.errors import InvalidError, RegistryError
from jaxdepot.protocol import limits
from jaxdepot.protocol.documents import decode, encode, one_line
from jaxdepot.protocol.problems import Problem
from jaxdepot.remote.patience import Patience, Task
from jaxdepot.remote.transport import CutError, Transport, without_credentials
from jaxdepot.settings import Settings

if TYPE_CHECKING:
    from urllib3 import BaseHTTPResponse

T = TypeVar("T")

_BLIND_RETRIES = 3  # where the server did not say when to come back


class RefusedError(RegistryError):
    """An HTTP error status."""

    retry_after: float | None = None


class Registry:
    """Calls a registry's JSON API, with retries within one time budget."""

    def __init__(self, settings: Settings) -> None:
        if not settings.url:
            raise InvalidError(
                "no registry is set: set JAXDEPOT_URL, such as http://127.0.0.1:8000"
            )
        self.url = settings.url
        self.timeout = settings.timeout
        self.transport = Transport(settings.ca_file)
        self.silent_since = -math.inf  # when it last let a load's whole timeout pass
        self.headers = {"User-Agent": f"jaxdepot/{__version__}"}
        if settings.token:
            self.headers["Authorization"] = f"Bearer {settings.token}"

    def call(
        self,
        method: str,
        path: str,
        returns: type[T],
        body: object = None,
        *,
        params: Mapping[str, object] | None = None,
        patience: Patience | None = None,
        repeatable: bool = False,
    ) -> T:
        """Send `body` as JSON and parse the answer. An empty answer parses as null.

        Args:
            path: with its variable parts already checked or quoted.
            params: the query; those that are None are left out.
            patience: by default, the `timeout` setting.
            repeatable: whether sending it twice is harmless. A GET always is.

        Raises:
            RegistryError: no answer in time, a refusal, or nonsense.
        """
        query = urlencode({k: v for k, v in (params or {}).items() if v is not None}, doseq=True)
        url = f"{self.url}{path}?{query}" if query else self.url + path
        data = None if body is None else encode(body)
        budget = patience or Patience(self.timeout)
        budget.check()

        def exchange() -> T:
            for attempt in itertools.count():
                try:
                    return self._exchange(method, url, data, returns, budget)
                except RegistryError as error:
                    back_off(error, attempt, budget, repeatable or method == "GET")
            raise AssertionError("unreachable")

        return budget.wait(Task(exchange))

    def _exchange(
        self, method: str, url: str, data: bytes | None, returns: type[T], patience: Patience
    ) -> T:
        headers = self.headers | ({"Content-Type": "application/json"} if data else {})
        with self.transport.open(method, url, headers, data, patience.limit) as response:
            check_status(response)
            # The second read finds an answer that is too long, or one that was cut short.
            answer = response.read(limits.RESPONSE_BYTES) + response.read(1)
        try:
            return decode(answer or b"null", returns, f"the answer from {self.url}")
        except InvalidError as error:
            raise RegistryError(one_line(str(error), 300), response.status, "bad_answer") from None


def check_status(response: "BaseHTTPResponse") -> None:
    """Raise `RefusedError` unless the status is a success."""
    status = response.status
    if 200 <= status < 300:
        return
    try:
        problem = decode(response.read(64 * limits.KIB), Problem, "the problem")
        # A gateway in front of the bucket may quote the request.
        detail = without_credentials(one_line(problem.detail, 2000))
        error = RefusedError(detail, status, one_line(problem.code, 64))
    except InvalidError:
        hint = "; redirects are not followed, so set the final URL" if 300 <= status < 400 else ""
        error = RefusedError(
            f"HTTP {status}, not from a jaxdepot registry{hint}", status, "bad_answer"
        )
    seconds = response.headers.get("Retry-After", "")
    if seconds.isascii() and seconds.isdigit():
        error.retry_after = float(seconds)
    raise error


def back_off(error: RegistryError, attempt: int, patience: Patience, repeatable: bool) -> None:
    """Sleep before another try, or raise `error` when one is unsafe, futile or too late."""
    passing = isinstance(error, CutError) or error.status in (502, 503, 504)
    if not (error.status == 429 or (passing and repeatable)):
        raise error
    asked = getattr(error, "retry_after", None)
    if asked is None and attempt >= _BLIND_RETRIES:
        raise error
    least = asked or 0.05 * 2 ** min(attempt, 5)
    # Leave time for the request itself.
    most = min(2 * least, 0.9 * patience.left)
    if most < least:
        raise error
    # The jitter keeps a fleet that was turned away together from coming back together.
    patience.sleep(random.SystemRandom().uniform(least, most))
