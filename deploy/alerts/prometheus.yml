global:
  scrape_interval: 1m

rule_files: [rules.yml]

scrape_configs:
  # One target is enough for a cluster, since standbys forward the request.
  - job_name: tenant-pki
    scheme: https
    metrics_path: /v1/tenant-pki/metrics
    authorization:
      credentials_file: tenant-pki.token # A token with the policy deploy/policies/metrics.hcl.
    static_configs:
      - targets: ["bao.mobile.example.net:8200"]

  # Each DNS server, with "prometheus :9153" in its server block.
  - job_name: tenantzone
    static_configs:
      - targets: ["ns1.mobile.example.net:9153"]
