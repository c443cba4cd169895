"""One JSON object a line on standard error, from the registry and its libraries alike."""

import logging
import re
import sys
from typing import Any

import msgspec
import structlog

log: structlog.typing.FilteringBoundLogger = structlog.get_logger()

# Nothing logs these on purpose, but a library's error or a mistyped path may hold one.
_SECRET = re.compile(
    r"jdp_[\w-]{20,}|(?i:X-Amz-(?:Signature|Credential|Security-Token))=[^&\s\"\\]+"
)


def configure_logging(level: str) -> None:
    """Send all logging to standard error as JSON, with secrets taken out."""
    processors: list[structlog.typing.Processor] = [
        structlog.contextvars.merge_contextvars,
        structlog.processors.add_log_level,
        structlog.processors.TimeStamper(fmt="iso", key="time"),
        structlog.processors.format_exc_info,
    ]
    structlog.configure(
        processors=[*processors, _render],
        wrapper_class=structlog.make_filtering_bound_logger(getattr(logging, level.upper())),
        logger_factory=structlog.WriteLoggerFactory(sys.stderr),
        cache_logger_on_first_use=True,
    )
    handler = logging.StreamHandler(sys.stderr)
    formatter = structlog.stdlib.ProcessorFormatter
    handler.setFormatter(
        formatter(
            foreign_pre_chain=processors, processors=[formatter.remove_processors_meta, _render]
        )
    )
    # Below WARNING, botocore logs signed requests.
    logging.basicConfig(level=logging.WARNING, handlers=[handler], force=True)


def _render(_logger: Any, _method: str, event: structlog.typing.EventDict) -> str:
    return _SECRET.sub("[secret]", msgspec.json.encode(event, enc_hook=repr).decode())
