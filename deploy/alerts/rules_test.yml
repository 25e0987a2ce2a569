# promtool's clock starts at 0, so a timestamp below is also the time left at the start.
rule_files: [rules.yml]
evaluation_interval: 1m

tests:
  - name: a certificate alerts from 7 days before its end until it is renewed
    interval: 1m
    input_series:
      - series: tenant_pki_certificate_soonest_expiry_timestamp_seconds{job="engine", tenant="late"}
        values: 606600x60 31536000x30 # 7 days and 30 minutes, and then a year
      - series: tenant_pki_certificate_soonest_expiry_timestamp_seconds{job="engine", tenant="fine"}
        values: 691200x90 # 8 days
    alert_rule_test:
      - {alertname: TenantzoneCertificateExpiring, eval_time: 40m}
      - alertname: TenantzoneCertificateExpiring
        eval_time: 50m
        exp_alerts:
          - exp_labels: {job: engine, tenant: late, severity: warning}
            exp_annotations:
              summary: A certificate of tenant late ends within 7 days, or has ended, and none replaces it.
              description: Read tenants/late/expiring. Renew what it lists, or revoke what is no longer used.
      - {alertname: TenantzoneCertificateExpiring, eval_time: 65m}

  - name: the CA that signs alerts, and one that was replaced does not
    interval: 1m
    input_series:
      - series: tenant_pki_issuer_expiry_timestamp_seconds{job="a", issuer="old", active="false"}
        values: 86400x30
      - series: tenant_pki_issuer_expiry_timestamp_seconds{job="a", issuer="new", active="true"}
        values: 34214400x30 # 396 days
      - series: tenant_pki_issuer_expiry_timestamp_seconds{job="b", issuer="due", active="true"}
        values: 34041600x30 # 394 days
      - series: tenant_pki_issuer_expiry_timestamp_seconds{job="c", issuer="late", active="true"}
        values: 5097600x30 # 59 days
    alert_rule_test:
      - alertname: TenantzoneCAExpiring
        eval_time: 20m
        exp_alerts:
          - exp_labels: {job: b, issuer: due, severity: warning}
            exp_annotations: &expiring
              summary: The CA that signs ends within 395 days.
              description: No certificate can outlast it. Start a new ceremony at intermediate/generate/internal, with the issuer's usage.
          - exp_labels: {job: c, issuer: late, severity: warning}
            exp_annotations: *expiring
      - alertname: TenantzoneCAAboutToExpire
        eval_time: 20m
        exp_alerts:
          - exp_labels: {job: c, issuer: late, severity: critical}
            exp_annotations:
              summary: The CA that signs ends within 60 days, and all its certificates with it.
              description: Finish a new ceremony at intermediate/set-signed, and have the tenants renew.

  - name: a feed that stays stale alerts, and a short outage does not
    interval: 1m
    input_series:
      - series: coredns_tenantzone_feed_age_seconds{instance="ns1", pool="default"}
        values: 0+60x15
      - series: coredns_tenantzone_feed_age_seconds{instance="ns2", pool="default"}
        values: 1x4 0+60x8 1x2
    alert_rule_test:
      - alertname: TenantzoneFeedStale
        eval_time: 13m
        exp_alerts:
          - exp_labels: {instance: ns1, pool: default, severity: warning}
            exp_annotations:
              summary: ns1 has not read the feed of pool default for over 5 minutes.
              description: It still answers, but sees no new tenant and no revoked key. Its log gives the cause.

  - name: a server that cannot use etcd alerts, and an election does not
    interval: 1m
    input_series:
      - series: coredns_tenantzone_etcd_up{instance="ns1"}
        values: 1 0x5
      - series: coredns_tenantzone_etcd_up{instance="ns2"}
        values: 1 1 1 1 0 1
    alert_rule_test:
      - alertname: TenantzoneEtcdDown
        eval_time: 4m
        exp_alerts:
          - exp_labels: {instance: ns1, severity: critical}
            exp_annotations:
              summary: ns1 cannot commit to etcd.
              description: It refuses updates with SERVFAIL, and its answers may be out of date. Its log gives the cause.

  - name: a server that holds back alerts, and one that serves does not
    interval: 1m
    input_series:
      - series: coredns_tenantzone_held_back{instance="ns1",pool="default",reason="new_store"}
        values: 0 1x3
      - series: coredns_tenantzone_held_back{instance="ns2",pool="default",reason="new_store"}
        values: 0x4
    alert_rule_test:
      - alertname: TenantzoneServerHeldBack
        eval_time: 3m
        exp_alerts:
          - exp_labels: {instance: ns1, pool: default, reason: new_store, severity: critical}
            exp_annotations:
              summary: ns1 holds back pool default (new_store), and answers SERVFAIL.
              description: Its store may lack records. Run tenantctl doctor for the mend.

  - name: signatures that are a day overdue alert until they are renewed, and those that are just due do not
    interval: 1m
    input_series:
      - series: coredns_tenantzone_signatures_end_timestamp_seconds{instance="ns1",pool="late"}
        values: 1211400x100 2592000x20 # 14 days and 30 minutes, and then 30 days
      - series: coredns_tenantzone_soa_expire_seconds{instance="ns1",pool="late"}
        values: 1209600x120 # 14 days
      - series: coredns_tenantzone_signatures_end_timestamp_seconds{instance="ns1",pool="due"}
        values: 172800x120 # 2 days
      - series: coredns_tenantzone_soa_expire_seconds{instance="ns1",pool="due"}
        values: 86400x120
      - series: coredns_tenantzone_soa_expire_seconds{instance="ns1",pool="unsigned"}
        values: 1209600x120
    alert_rule_test:
      - {alertname: TenantzoneSignaturesEnding, eval_time: 85m}
      - alertname: TenantzoneSignaturesEnding
        eval_time: 95m
        exp_alerts:
          - exp_labels: {instance: ns1, pool: late, severity: critical}
            exp_annotations:
              summary: ns1 is not renewing the DNSSEC signatures of pool late.
              description: Once they end, validating resolvers answer SERVFAIL. Run tenantctl doctor, and check the server's log and clock.
      - {alertname: TenantzoneSignaturesEnding, eval_time: 105m}

  - name: a restore alerts until its notice is dismissed
    interval: 1m
    input_series:
      - series: tenant_pki_restored{job="engine"}
        values: 0 1 1 0
    alert_rule_test:
      - {alertname: TenantzoneEngineRestored, eval_time: 0m}
      - alertname: TenantzoneEngineRestored
        eval_time: 2m
        exp_alerts:
          - exp_labels: {job: engine, severity: critical}
            exp_annotations:
              summary: OpenBao was restored from a snapshot or rebuilt, so revoked certificates and logins may be valid again.
              description: Mend what tenantctl doctor names, and then delete the notice at restored.
      - {alertname: TenantzoneEngineRestored, eval_time: 3m}

  - name: a scrape that stops alerts
    interval: 1m
    input_series:
      - series: tenant_pki_tenants{job="engine"}
        values: 0x20 stale
    alert_rule_test:
      - {alertname: TenantzoneEngineMetricsMissing, eval_time: 30m}
      - alertname: TenantzoneEngineMetricsMissing
        eval_time: 40m
        exp_alerts:
          - exp_labels: {severity: warning}
            exp_annotations:
              summary: Prometheus has no metrics from the engine, so nothing warns of expiry.
              description: Check the scrape's token, and that OpenBao is unsealed.
