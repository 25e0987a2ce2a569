package backend

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/openbao/openbao/sdk/v2/logical"

	"github.com/tenantzone/tenantzone/bao-plugin/internal/certificates"
	"github.com/tenantzone/tenantzone/bao-plugin/internal/revocation"
	"github.com/tenantzone/tenantzone/bao-plugin/internal/site"
)

func (b *backend) metricsRoutes() []route {
	const synopsis = "When certificates and CAs end, and how many there are."
	return []route{{
		pattern:    "metrics",
		name:       "metrics",
		synopsis:   synopsis,
		help:       "The answer is in Prometheus's text format, not JSON.",
		operations: map[logical.Operation]operation{logical.ReadOperation: {summary: synopsis, returns: fields{}, handle: b.readMetrics}},
	}}
}

// gauge is one metric in Prometheus's text format.
type gauge struct {
	name string
	text []byte
}

func newGauge(name, help string) *gauge {
	name = "tenant_pki_" + name
	return &gauge{name, fmt.Appendf(nil, "# HELP %s %s\n# TYPE %[1]s gauge\n", name, help)}
}

// add takes labels from a format. Their values are DNS labels and hex, for which %q quotes as Prometheus does.
func (g *gauge) add(value int64, labels string, args ...any) {
	if labels != "" {
		labels = "{" + fmt.Sprintf(labels, args...) + "}"
	}
	g.text = fmt.Appendf(g.text, "%s%s %d\n", g.name, labels, value)
}

func (b *backend) readMetrics(ctx context.Context, _ *call) (*logical.Response, error) {
	summaries, err := b.inventory.Summaries(ctx)
	if err != nil {
		return nil, err
	}
	tenants, err := b.tenantGauges(ctx, summaries)
	if err != nil {
		return nil, err
	}
	issuers, err := b.issuerGauges(ctx, summaries)
	if err != nil {
		return nil, err
	}
	restored, err := b.restoredGauge(ctx)
	if err != nil {
		return nil, err
	}
	var text []byte
	for _, g := range slices.Concat(tenants, issuers, []*gauge{restored}) {
		text = append(text, g.text...)
	}
	return rawResponse("text/plain; version=0.0.4; charset=utf-8", text), nil
}

func (b *backend) restoredGauge(ctx context.Context) (*gauge, error) {
	notice, err := b.servers.LastRestore(ctx)
	if err != nil {
		return nil, err
	}
	var open int64
	if notice.IsOpen() {
		open = 1
	}
	restored := newGauge("restored", "1 from when the engine notices that it was restored until the notice is dismissed.")
	restored.add(open, "")
	return restored, nil
}

func (b *backend) tenantGauges(ctx context.Context, summaries certificates.Summaries) ([]*gauge, error) {
	tenants, err := b.registry.Living(ctx)
	if err != nil {
		return nil, err
	}
	slices.SortFunc(tenants, func(a, b *site.Tenant) int { return strings.Compare(a.Name, b.Name) })
	count := newGauge("tenants", "The number of tenants.")
	soonest := newGauge("certificate_soonest_expiry_timestamp_seconds", "When the first of a tenant's certificates ends that is neither replaced nor revoked.")
	certs := newGauge("certificates", "A tenant's certificates on record. One that has ended counts as expired, revoked or not.")
	limit := newGauge("certificates_limit", "A tenant's max_certs, unless it is unlimited.")
	count.add(int64(len(tenants)), "")
	for _, tenant := range tenants {
		sum := summaries[tenant.ID]
		if sum.Soonest != 0 {
			soonest.add(sum.Soonest, "tenant=%q", tenant.Name)
		}
		certs.add(int64(sum.Valid), "tenant=%q,state=%q", tenant.Name, certificates.Valid)
		certs.add(int64(sum.Revoked), "tenant=%q,state=%q", tenant.Name, certificates.Revoked)
		certs.add(int64(sum.Expired), "tenant=%q,state=%q", tenant.Name, certificates.Expired)
		if tenant.MaxCerts > 0 {
			limit.add(int64(tenant.MaxCerts), "tenant=%q", tenant.Name)
		}
	}
	return []*gauge{count, soonest, certs, limit}, nil
}

func (b *backend) issuerGauges(ctx context.Context, summaries certificates.Summaries) ([]*gauge, error) {
	issuers, err := b.authority.Issuers(ctx)
	if err != nil {
		return nil, err
	}
	expiry := newGauge("issuer_expiry_timestamp_seconds", "When the first certificate of an issuer's chain ends.")
	lastLeaf := newGauge("issuer_last_leaf_expiry_timestamp_seconds", "When the last of an issuer's certificates on record ends.")
	entries := newGauge("crl_entries", "The revocations on an issuer's CRL.")
	lastLeaves := summaries.LastLeaves()
	err = b.inventory.Revocations().View(ctx, func(revocations *revocation.State) {
		for _, issuer := range issuers {
			expiry.add(issuer.NotAfter.Unix(), `issuer=%q,active="%t"`, issuer.ID, issuer.Active)
			entries.add(int64(revocations.Count(issuer.ID)), "issuer=%q", issuer.ID)
			if end, signed := lastLeaves[issuer.ID]; signed {
				lastLeaf.add(end.Unix(), "issuer=%q", issuer.ID)
			}
		}
	})
	return []*gauge{expiry, lastLeaf, entries}, err
}
