# A site for `tenantctl apply`. The keys are the engine's own fields: see docs/guides/tenantctl-operator.md.
config:
  domain: mobile.example.net
  organization: Example
  site: Mobile
  tenant_network: 10.20.128.0/17

pools:
  - name: default
    nameservers: [ns1.mobile.example.net]
    addresses: [10.20.99.30]
    # dnssec: true
    peers:
      - name: ns2
        address: 10.20.99.31

tenants:
  - name: tdemo
    index: 1
    allow_update_from: [10.20.99.0/24]

  - name: tlab
    networks: [10.30.0.0/23, "fd00:30::/48"]
    auto_ptr: true
    allow_subdomains: true
    allow_client_certs: true
    allowed_zones: [shop.example.org]
    metadata: { owner: lab-team }
    zones:
      - name: shop.example.org
    roles:
      - name: web
        names: [www, "*.apps"]
        types: [A, AAAA]
        group_ids: [5c1f0a52-7d0e-4c53-9a55-0d3f6b1e2a77]

  # Its people log in some other way, and are in a group.
  - name: tops
    approle: false
    group_ids: [0b8e6c1d-3f4a-4e9b-8c27-6a5d9e0f1b34]

# This line shows that the file is whole. Without it, apply destroys nothing.
...
