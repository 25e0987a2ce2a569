"""Turns Airflow's connections into tenantctl's environment. Call it only in a task, never while a DAG's file is parsed.

No error quotes a value, since a secret may have been put in the wrong field.
"""

import os
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from pathlib import Path

from airflow.exceptions import AirflowFailException
from airflow.sdk import Connection

OPENBAO_CONNECTION = "tenantzone"
SERVICE_CONNECTION = "tenantzone_dns"

# The extras that are tenantctl's settings of the same names.
_SETTINGS = ("state_dir", "mount", "auth_mount", "namespace", "ca_cert", "tenant", "role", "key", "zone", "zone_id", "provider", "timeout")


@dataclass(frozen=True)
class Inventory:
    path: Path
    owner: str


@dataclass(frozen=True)
class Settings:
    state_dir: Path
    inventory: Inventory | None
    environment: Mapping[str, str] = field(repr=False)
    secrets: tuple[str, ...] = field(repr=False)


@dataclass(frozen=True)
class _Service:
    """The variable that each field of a service's connection goes to."""

    required: Mapping[str, str]
    optional: Mapping[str, str]
    fixed: Mapping[str, str] = field(default_factory=dict)


_SERVICES = {
    # The extras have the names that Airflow's own AWS connections give them.
    "route53": _Service(
        required={"login": "AWS_ACCESS_KEY_ID", "password": "AWS_SECRET_ACCESS_KEY"},
        optional={"aws_session_token": "AWS_SESSION_TOKEN", "region_name": "AWS_REGION", "endpoint_url": "AWS_ENDPOINT_URL"},
        # The SDK would also look at the worker's own files and role.
        fixed={"AWS_CONFIG_FILE": os.devnull, "AWS_SHARED_CREDENTIALS_FILE": os.devnull, "AWS_EC2_METADATA_DISABLED": "true"},
    ),
    "cloudflare": _Service(required={"password": "CLOUDFLARE_API_TOKEN"}, optional={"host": "CLOUDFLARE_BASE_URL"}),
    "freeipa": _Service(
        required={"host": "IPA_HOST", "login": "IPA_USER", "password": "IPA_PASS"},
        optional={"ca_cert": "TENANTCTL_IPA_CA_CERT"},
    ),
}


def load() -> Settings:
    """Read the connection to OpenBao, and that to a DNS service if it names one."""
    fields = _read(OPENBAO_CONNECTION, ("host", "password", "state_dir"), ("login", *_SETTINGS, "inventory", "owner"))
    environment = {f"TENANTCTL_{name.upper()}": fields[name] for name in _SETTINGS if name in fields}
    environment["TENANTCTL_ADDR"] = fields["host"]
    if "login" in fields:
        environment["TENANTCTL_ROLE_ID"] = fields["login"]
        environment["TENANTCTL_SECRET_ID"] = fields["password"]
    else:
        environment["TENANTCTL_TOKEN"] = fields["password"]
    secrets = [fields.get("login"), fields["password"]]

    # tenantctl itself refuses a provider that it does not know.
    service = _SERVICES.get(fields.get("provider", "").lower())
    if service is not None:
        given = _read(SERVICE_CONNECTION, service.required, service.optional)
        variables = {**service.required, **service.optional}
        environment |= {variables[name]: value for name, value in given.items()}
        environment |= service.fixed
        secrets += [given.get("password"), given.get("aws_session_token")]
    return Settings(_state_dir(fields), _inventory(fields), environment, tuple(filter(None, secrets)))


def _read(conn_id: str, required: Collection[str], optional: Collection[str]) -> dict[str, str]:
    """Return the fields and extras of a connection that are not empty. The host is a whole URL."""
    connection = Connection.get(conn_id)
    extras: object = connection.extra_dejson
    if not isinstance(extras, dict):
        raise _invalid(conn_id, "Extra must be a JSON object")
    given = {**extras, "host": _url(connection), "login": connection.login, "password": connection.password}
    fields = {}
    for name, value in given.items():
        if value is None or value == "":
            continue
        if name not in required and name not in optional:
            raise _invalid(conn_id, f"{name!r:.40} is not known: it takes {', '.join([*required, *optional])}")
        if not isinstance(value, str):
            raise _invalid(conn_id, f"{name} must be a string: put it in quotes")
        fields[name] = value.strip()
    for name in required:
        if not fields.get(name):
            raise _invalid(conn_id, f"{name} is missing: set it")
    return fields


def _url(connection: Connection) -> str:
    """Take a URL in the host field, or put one together from the fields that Airflow splits a URI into."""
    url = (connection.host or "").strip().rstrip("/")
    if not url:
        return ""
    if "@" in url:
        raise _invalid(connection.conn_id, "host has credentials in it: move them to login and password")
    if "://" not in url:
        url = f"{'http' if connection.schema == 'http' else 'https'}://{url}"
    return f"{url}:{connection.port}" if connection.port else url


def _state_dir(fields: Mapping[str, str]) -> Path:
    """Refuse to make the directory. On a worker that lacks the volume, the keys would be lost with the worker."""
    path = _absolute(fields, "state_dir")
    if not path.is_dir():
        raise _invalid(OPENBAO_CONNECTION, "state_dir is no directory on this worker: mount the same lasting one on every worker")
    return path


def _inventory(fields: Mapping[str, str]) -> Inventory | None:
    if "inventory" not in fields:
        return None
    # tenantctl's default differs from worker to worker. With a fixed one here, two Airflows would delete each other's names.
    if not fields.get("owner"):
        raise _invalid(OPENBAO_CONNECTION, "inventory needs an owner: choose an ID that no other reconciler of the zone has")
    return Inventory(_absolute(fields, "inventory"), fields["owner"])


def _absolute(fields: Mapping[str, str], name: str) -> Path:
    path = Path(fields[name])
    if not path.is_absolute():
        raise _invalid(OPENBAO_CONNECTION, f"{name} is a relative path: give an absolute one")
    return path


def _invalid(conn_id: str, problem: str) -> AirflowFailException:
    return AirflowFailException(f"connection {conn_id}: {problem}")
