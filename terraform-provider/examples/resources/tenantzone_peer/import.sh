# The peer's path in the engine.
tofu import tenantzone_peer.ns2 pools/default/peers/ns2
tofu import tenantzone_peer.branch tenants/tdemo/peers/branch
