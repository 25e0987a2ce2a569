groups:
  - name: tenantzone
    rules:
      - alert: TenantzoneCertificateExpiring
        expr: min by (job, tenant) (tenant_pki_certificate_soonest_expiry_timestamp_seconds) - time() < 7 * 86400
        for: 15m
        labels:
          severity: warning
        annotations:
          summary: A certificate of tenant {{ $labels.tenant }} ends within 7 days, or has ended, and none replaces it.
          description: Read tenants/{{ $labels.tenant }}/expiring. Renew what it lists, or revoke what is no longer used.

      # The default cert_ttl is 365 days, so this leaves a month for the ceremony before lifetimes are capped.
      - alert: TenantzoneCAExpiring
        expr: min by (job, issuer) (tenant_pki_issuer_expiry_timestamp_seconds{active="true"}) - time() < 395 * 86400
        for: 15m
        labels:
          severity: warning
        annotations:
          summary: The CA that signs ends within 395 days.
          description: No certificate can outlast it. Start a new ceremony at intermediate/generate/internal, with the issuer's usage.

      - alert: TenantzoneCAAboutToExpire
        expr: min by (job, issuer) (tenant_pki_issuer_expiry_timestamp_seconds{active="true"}) - time() < 60 * 86400
        for: 15m
        labels:
          severity: critical
        annotations:
          summary: The CA that signs ends within 60 days, and all its certificates with it.
          description: Finish a new ceremony at intermediate/set-signed, and have the tenants renew.

      - alert: TenantzoneFeedStale
        expr: coredns_tenantzone_feed_age_seconds > 300
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: '{{ $labels.instance }} has not read the feed of pool {{ $labels.pool }} for over 5 minutes.'
          description: It still answers, but sees no new tenant and no revoked key. Its log gives the cause.

      - alert: TenantzoneEtcdDown
        expr: coredns_tenantzone_etcd_up == 0
        for: 2m
        labels:
          severity: critical
        annotations:
          summary: '{{ $labels.instance }} cannot commit to etcd.'
          description: It refuses updates with SERVFAIL, and its answers may be out of date. Its log gives the cause.

      - alert: TenantzoneServerHeldBack
        expr: coredns_tenantzone_held_back == 1
        for: 1m
        labels:
          severity: critical
        annotations:
          summary: '{{ $labels.instance }} holds back pool {{ $labels.pool }} ({{ $labels.reason }}), and answers SERVFAIL.'
          description: Its store may lack records. Run tenantctl doctor for the mend.

      # Signatures are renewed while a day more than the SOA's expire time remains. With less than that time, a secondary that
      # loses its primary would serve them past their end. Raising expire a lot starts a renewal, which gets an hour.
      - alert: TenantzoneSignaturesEnding
        expr: coredns_tenantzone_signatures_end_timestamp_seconds - time() < coredns_tenantzone_soa_expire_seconds
        for: 1h
        labels:
          severity: critical
        annotations:
          summary: '{{ $labels.instance }} is not renewing the DNSSEC signatures of pool {{ $labels.pool }}.'
          description: Once they end, validating resolvers answer SERVFAIL. Run tenantctl doctor, and check the server's log and clock.

      - alert: TenantzoneEngineRestored
        expr: max by (job) (tenant_pki_restored) == 1
        labels:
          severity: critical
        annotations:
          summary: OpenBao was restored from a snapshot or rebuilt, so revoked certificates and logins may be valid again.
          description: Mend what tenantctl doctor names, and then delete the notice at restored.

      # Without this, a scrape token that ran out would silence the alerts on expiry.
      - alert: TenantzoneEngineMetricsMissing
        expr: absent(tenant_pki_tenants)
        for: 15m
        labels:
          severity: warning
        annotations:
          summary: Prometheus has no metrics from the engine, so nothing warns of expiry.
          description: Check the scrape's token, and that OpenBao is unsealed.
