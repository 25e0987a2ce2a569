"""Runs tenantctl for a task."""

import json
import logging
import os
import shutil
import subprocess
from collections.abc import Mapping, Sequence
from datetime import timedelta
from typing import TypeAlias

from airflow.exceptions import AirflowException, AirflowFailException

from tenantzone.connections import Settings

Json: TypeAlias = bool | int | float | str | list["Json"] | dict[str, "Json"] | None

# Every command can be repeated, so a retry finishes what a failure or a lost worker left.
TASK_DEFAULTS = {"retries": 3, "retry_delay": timedelta(minutes=1), "execution_timeout": timedelta(hours=1)}

# The exit code for a server that is away. Any other failure would only happen again.
_UNREACHABLE = 4

# All that tenantctl inherits. The rest of a worker's environment has Airflow's own secrets, and maybe another login.
_INHERITED = ("PATH", "SSL_CERT_FILE", "SSL_CERT_DIR", "HTTP_PROXY", "HTTPS_PROXY", "NO_PROXY", "http_proxy", "https_proxy", "no_proxy")

_log = logging.getLogger(__name__)


def run(settings: Settings, command: Sequence[str], operands: Sequence[str] = (), flags: Mapping[str, str] | None = None) -> Json:
    """Run a command such as ["host", "up"], and return its JSON result. Neither an operand nor a flag's value can become a flag."""
    program = shutil.which("tenantctl")
    if program is None:
        raise AirflowFailException("tenantctl is not on this worker's PATH: install it on every worker")
    options = [f"--{name}={value}" for name, value in (flags or {}).items()]
    arguments = [*command, "--json", f"--config={os.devnull}", *options, "--", *operands]
    inherited = {name: os.environ[name] for name in _INHERITED if name in os.environ}

    _log.info("Running tenantctl with %s", arguments)
    done = subprocess.run(  # noqa: S603 (there is no shell, and the program is fixed)
        [program, *arguments],
        env={**inherited, **settings.environment},
        stdin=subprocess.DEVNULL,
        capture_output=True,
        encoding="utf-8",
        errors="replace",
        check=False,
    )
    title = " ".join(["tenantctl", *command])
    if done.returncode < 0:
        raise AirflowException(f"{title} was killed by signal {-done.returncode}")

    result: Json = json.loads(done.stdout) if done.stdout else None
    messages = _redact(done.stderr, settings.secrets).strip()
    # A failure has a result too, which lists what was done before it, and may quote a server.
    _log.info("Result: %s", json.dumps(_redact_json(result, settings.secrets)))
    if done.returncode == 0:
        for line in messages.splitlines():
            _log.info("%s", line)
        return result  # It is not redacted: a role ID may be the tenant's name, and later steps need the names in it.

    failure = f"{title} ended with code {done.returncode}: {messages}"
    if done.returncode == _UNREACHABLE:
        raise AirflowException(failure)
    raise AirflowFailException(failure)


def _redact(text: str, secrets: Sequence[str]) -> str:
    """Hide what a server's error may quote. Airflow masks its logs, but not XCom, and not the exception that a callback gets."""
    for secret in secrets:
        text = text.replace(secret, "***")
    return text


def _redact_json(value: Json, secrets: Sequence[str]) -> Json:
    if isinstance(value, str):
        return _redact(value, secrets)
    if isinstance(value, list):
        return [_redact_json(item, secrets) for item in value]
    if isinstance(value, dict):
        return {key: _redact_json(item, secrets) for key, item in value.items()}
    return value
