"""Adds a name with its PTRs and its certificate, or removes the name and revokes the certificate."""

from typing import Literal, TypedDict, cast

from airflow.exceptions import AirflowFailException
from airflow.sdk import DAG, Param, task
from airflow.sdk.definitions.param import ParamsDict

from tenantzone import connections, params, tenantctl

PARAMS = {
    "name": Param(description="A label such as web, or a full name", schema=params.NAME),
    "state": Param("present", description="Whether to add or to remove it", type="string", enum=["present", "absent"]),
    "addresses": Param(None, description="All of its addresses. Needed to add it", schema=params.OPTIONAL_ADDRESSES),
    "sans": Param(None, description="Further names for the certificate. They are not published", schema=params.OPTIONAL_NAMES),
}


class Host(TypedDict):
    name: str
    state: Literal["present", "absent"]
    addresses: list[str] | None
    sans: list[str] | None


@task
def apply() -> tenantctl.Json:
    host = cast(Host, params.read(PARAMS))
    settings = connections.load()
    if host["state"] == "absent":
        return tenantctl.run(settings, ["host", "down"], [host["name"]])
    if not host["addresses"]:
        raise AirflowFailException("addresses is empty: give at least one, or set state to absent")

    # With no --install, tenantctl names the directory after the full name, so every spelling of a name has the same one.
    flags = {"san": ",".join(host["sans"])} if host["sans"] else {}
    return tenantctl.run(settings, ["host", "up"], [host["name"], *host["addresses"]], flags)


# One run at a time, so that a removal cannot overtake the addition before it.
with DAG(
    "tenantzone_host",
    description=__doc__,
    schedule=None,
    params=ParamsDict(PARAMS),
    default_args=tenantctl.TASK_DEFAULTS,
    max_active_runs=1,
    tags={"tenantzone"},
):
    apply()
