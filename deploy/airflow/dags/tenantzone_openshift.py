"""Publishes api, api-int and *.apps for an OpenShift cluster, and gets the certificates for its API and its ingress."""

from typing import TypedDict, cast

from airflow.sdk import DAG, Param, task
from airflow.sdk.definitions.param import ParamsDict

from tenantzone import connections, params, tenantctl

PARAMS = {
    "cluster": Param(description="metadata.name of install-config.yaml. Its baseDomain is the zone", schema=params.LABEL),
    "api_addresses": Param(description="The API's load balancer or virtual addresses", schema=params.ADDRESSES),
    "api_int_addresses": Param(None, description="Those that the nodes use, if they differ", schema=params.OPTIONAL_ADDRESSES),
    "ingress_addresses": Param(description="The ingress's load balancer or virtual addresses", schema=params.ADDRESSES),
}


class Cluster(TypedDict):
    cluster: str
    api_addresses: list[str]
    api_int_addresses: list[str] | None
    ingress_addresses: list[str]


class HostResult(TypedDict):
    name: str


@task(multiple_outputs=False)
def prepare() -> dict[str, tenantctl.Json]:
    given = cast(Cluster, params.read(PARAMS))
    settings = connections.load()
    cluster = given["cluster"].lower()
    directory = settings.state_dir / "openshift" / cluster

    api = tenantctl.run(settings, ["host", "up"], [f"api.{cluster}", *given["api_addresses"]], {"install": str(directory / "api")})
    # The other names are given in full, since `cert request` would put a relative one in the tenant's own zone, whatever `zone` is.
    domain = cast(HostResult, api)["name"].removeprefix("api.").removesuffix(".")

    # The nodes trust only the cluster's own CA at api-int. Another certificate there leaves the cluster degraded.
    internal_addresses = given["api_int_addresses"] or given["api_addresses"]
    api_int = tenantctl.run(settings, ["host", "up", "--no-cert"], [f"api-int.{domain}.", *internal_addresses])

    wildcard = f"*.apps.{domain}."
    apps = tenantctl.run(settings, ["dns", "set"], [wildcard, *given["ingress_addresses"]])
    apps_certificate = tenantctl.run(settings, ["cert", "request"], [wildcard], {"install": str(directory / "apps")})
    return {"api": api, "api_int": api_int, "apps": apps, "apps_certificate": apps_certificate}


with DAG(
    "tenantzone_openshift",
    description=__doc__,
    schedule=None,
    params=ParamsDict(PARAMS),
    default_args=tenantctl.TASK_DEFAULTS,
    max_active_runs=1,
    tags={"tenantzone"},
):
    prepare()
