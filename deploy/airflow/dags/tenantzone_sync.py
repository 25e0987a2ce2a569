"""Keeps names and certificates in step with an Ansible inventory, and renews the certificates of all the Tenantzone DAGs."""

from datetime import timedelta

from airflow.exceptions import AirflowSkipException
from airflow.sdk import DAG, task

from tenantzone import connections, params, tenantctl


# The results grow with the number of hosts and come every few minutes, so they go to the log and not to XCom.
@task
def sync_inventory() -> None:
    params.read({})
    settings = connections.load()
    if settings.inventory is None:
        raise AirflowSkipException("the connection names no inventory")
    flags = {"owner": settings.inventory.owner, "certs": str(settings.state_dir / "inventory")}
    tenantctl.run(settings, ["sync", "inventory"], [str(settings.inventory.path)], flags)


@task
def renew() -> None:
    params.read({})
    tenantctl.run(connections.load(), ["cert", "renew"])


with DAG(
    "tenantzone_sync",
    description=__doc__,
    schedule=timedelta(minutes=15),
    catchup=False,
    default_args=tenantctl.TASK_DEFAULTS,
    max_active_runs=1,
    tags={"tenantzone"},
):
    # Neither waits for the other: a broken inventory must not stop renewals, and a failure of either must fail the run.
    sync_inventory()
    renew()
