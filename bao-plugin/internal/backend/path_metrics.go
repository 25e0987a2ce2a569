package backend

import (
	"bytes"
	"context"
	"slices"
	"strconv"

	"github.com/openbao/openbao/sdk/v2/logical"
	dto "github.com/prometheus/client_model/go"
	"github.com/prometheus/common/expfmt"

	"github.com/tenantzone/tenantzone/bao-plugin/internal/certificates"
	"github.com/tenantzone/tenantzone/bao-plugin/internal/issuers"
	"github.com/tenantzone/tenantzone/bao-plugin/internal/revocation"
	"github.com/tenantzone/tenantzone/bao-plugin/internal/servers"
	"github.com/tenantzone/tenantzone/bao-plugin/internal/tenancy"
)

// metricsPaths serves metrics.
type metricsPaths struct {
	tenants   tenancy.Tenants
	issuers   *issuers.Store
	inventory *certificates.Inventory
	servers   *servers.Tracker
}

func (p metricsPaths) routes() []route {
	const synopsis = "When certificates and CAs end, and how many there are."
	return []route{{
		pattern:    "metrics",
		name:       "metrics",
		synopsis:   synopsis,
		help:       "The answer is in Prometheus's text format, not JSON.",
		operations: operations{logical.ReadOperation: {summary: synopsis, returns: fields{}, handle: p.readMetrics}},
	}}
}

// gauge is a family of gauges. It is built by hand, and not in a prometheus.Registry, which would sort the labels.
type gauge struct{ dto.MetricFamily }

func newGauge(name, help string) *gauge {
	return &gauge{dto.MetricFamily{Name: new("tenant_pki_" + name), Help: &help, Type: dto.MetricType_GAUGE.Enum()}}
}

func (g *gauge) add(value int64, labels ...*dto.LabelPair) {
	g.Metric = append(g.Metric, &dto.Metric{Label: labels, Gauge: &dto.Gauge{Value: new(float64(value))}})
}

func label(name, value string) *dto.LabelPair { return &dto.LabelPair{Name: &name, Value: &value} }

func (p metricsPaths) readMetrics(ctx context.Context, _ *call) (*logical.Response, error) {
	summaries, err := p.inventory.Summaries(ctx)
	if err != nil {
		return nil, err
	}
	tenants, err := p.tenantGauges(ctx, summaries)
	if err != nil {
		return nil, err
	}
	cas, err := p.issuerGauges(ctx, summaries)
	if err != nil {
		return nil, err
	}
	restored, err := p.restoredGauge(ctx)
	if err != nil {
		return nil, err
	}
	var text bytes.Buffer
	for _, g := range slices.Concat(tenants, cas, []*gauge{restored}) {
		if len(g.Metric) == 0 {
			continue // The encoder refuses an empty family.
		}
		if _, err := expfmt.MetricFamilyToText(&text, &g.MetricFamily); err != nil {
			return nil, err
		}
	}
	return rawResponse(string(expfmt.NewFormat(expfmt.TypeTextPlain)), text.Bytes()), nil
}

func (p metricsPaths) restoredGauge(ctx context.Context) (*gauge, error) {
	notice, err := p.servers.LastRestore(ctx)
	if err != nil {
		return nil, err
	}
	var open int64
	if notice.IsOpen() {
		open = 1
	}
	restored := newGauge("restored", "1 from when the engine notices that it was restored until the notice is dismissed.")
	restored.add(open)
	return restored, nil
}

func (p metricsPaths) tenantGauges(ctx context.Context, summaries certificates.Summaries) ([]*gauge, error) {
	tenants, err := p.tenants.All(ctx)
	if err != nil {
		return nil, err
	}
	count := newGauge("tenants", "The number of tenants.")
	soonest := newGauge("certificate_soonest_expiry_timestamp_seconds", "When the first of a tenant's certificates ends that is "+
		"neither replaced nor revoked.")
	certs := newGauge("certificates", "A tenant's certificates on record. One that has ended counts as expired, revoked or not.")
	limit := newGauge("certificates_limit", "A tenant's max_certs, unless it is unlimited.")
	count.add(int64(len(tenants)))
	state := func(s certificates.State) *dto.LabelPair { return label("state", string(s)) }
	valid, revoked, expired := state(certificates.Valid), state(certificates.Revoked), state(certificates.Expired)
	for _, tenant := range tenants {
		sum, name := summaries[tenant.ID], label("tenant", tenant.Name)
		if sum.Soonest != 0 {
			soonest.add(sum.Soonest, name)
		}
		certs.add(int64(sum.Valid), name, valid)
		certs.add(int64(sum.Revoked), name, revoked)
		certs.add(int64(sum.Expired), name, expired)
		if tenant.MaxCerts > 0 {
			limit.add(int64(tenant.MaxCerts), name)
		}
	}
	return []*gauge{count, soonest, certs, limit}, nil
}

func (p metricsPaths) issuerGauges(ctx context.Context, summaries certificates.Summaries) ([]*gauge, error) {
	all, err := p.issuers.Issuers(ctx)
	if err != nil {
		return nil, err
	}
	expiry := newGauge("issuer_expiry_timestamp_seconds", "When the first certificate of an issuer's chain ends.")
	lastLeaf := newGauge("issuer_last_leaf_expiry_timestamp_seconds", "When the last of an issuer's certificates on record ends.")
	entries := newGauge("crl_entries", "The revocations on an issuer's CRL.")
	info := newGauge("issuer_info", "Always 1. Its label usage says whether an issuer signs for servers or for clients.")
	lastLeaves := summaries.LastLeaves()
	err = p.inventory.Revocations().View(ctx, func(revocations *revocation.State) {
		for _, issuer := range all {
			id := label("issuer", issuer.ID)
			expiry.add(issuer.NotAfter.Unix(), id, label("active", strconv.FormatBool(issuer.Active)))
			info.add(1, id, label("usage", string(issuer.Usage)))
			entries.add(int64(revocations.Count(issuer.ID)), id)
			if end, signed := lastLeaves[issuer.ID]; signed {
				lastLeaf.add(end.Unix(), id)
			}
		}
	})
	return []*gauge{expiry, lastLeaf, entries, info}, err
}
