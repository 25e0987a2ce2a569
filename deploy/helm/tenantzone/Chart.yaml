apiVersion: v2
name: tenantzone
description: Tenantzone's DNS server and console, for an OpenBao that has the tenant-pki engine
type: application
version: 0.2.0
appVersion: v0.2.0
# The sleep action of a preStop hook is on from 1.30.
kubeVersion: ">=1.30.0-0"
