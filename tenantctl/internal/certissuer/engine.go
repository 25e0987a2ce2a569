package certissuer

import (
	"cmp"
	"context"
	"crypto/x509"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/tenantzone/tenantzone/internal/pemtext"
	"github.com/tenantzone/tenantzone/tenantctl/internal/certstore"
	"github.com/tenantzone/tenantzone/tenantctl/internal/engine"
	"github.com/tenantzone/tenantzone/tenantctl/internal/fault"
	"github.com/tenantzone/tenantzone/tenantctl/internal/keypair"
	"github.com/tenantzone/tenantzone/tenantctl/internal/settings"
)

// Engine is the tenant-pki engine, as one tenant sees it.
type Engine struct {
	Authority certstore.Authority

	client  *engine.Client
	timeout time.Duration
	crls    map[string]crl // By issuer.
}

type crl struct {
	reasons map[string]string // By serial number.
	err     error
}

// NewEngine sends no request. An Engine reads each CRL only once, so make a new one for each round of work.
func NewEngine(client *engine.Client, s settings.Settings, tenant string) *Engine {
	return &Engine{Authority: AuthorityOf(s, tenant), client: client, timeout: s.Timeout, crls: map[string]crl{}}
}

// AuthorityOf names the engine that settings lead to.
func AuthorityOf(s settings.Settings, tenant string) certstore.Authority {
	return certstore.Authority{Kind: certstore.KindEngine, Address: s.Origin(), Namespace: s.Namespace, Mount: s.Mount, Tenant: tenant}
}

// Sign is harmless to repeat: the engine returns the certificate that it gave before, for as long as that is right.
func (e *Engine) Sign(ctx context.Context, app Application) (*Signed, error) {
	request := app.Request
	csr, err := app.Key.CSR()
	if err != nil {
		return nil, err
	}
	if _, err := e.client.Tenant(ctx); err != nil { // SignPath depends on it.
		return nil, err
	}
	fields := engine.Fields{"csr": csr, "zone": request.Zone, "labels": Labels(request.Names, request.Zone)}
	if len(request.Addresses) > 0 {
		fields["ip_sans"] = request.Addresses
	}
	if request.TTLSeconds > 0 {
		fields["ttl"] = request.TTLSeconds
	}
	answer, err := engine.Write[struct {
		Certificate string   `json:"certificate"`
		Chain       []string `json:"ca_chain"`
		RenewAt     int64    `json:"renew_at"`
	}](ctx, e.client, e.client.SignPath(), fields)
	if engine.Status(err) == http.StatusBadRequest && strings.Contains(err.Error(), "reported as compromised") {
		return nil, fault.Refused("%w", ErrKeyCompromised)
	}
	if err != nil {
		return nil, err
	}
	pair, err := keypair.Match(app.Key, answer.Certificate+"\n"+strings.Join(answer.Chain, "\n"))
	if err == nil && !pair.Holds(request.Names, request.Addresses) {
		err = fmt.Errorf("the certificate is for %v and %v", pair.Leaf.DNSNames, pair.Leaf.IPAddresses)
	}
	if err != nil {
		return nil, fmt.Errorf("the answer of %s is wrong, and was not installed: %w", e.client.SignPath(), err)
	}
	return &Signed{pair, describe(pair, time.Unix(answer.RenewAt, 0))}, nil
}

// Labels returns full names as the engine takes them, relative to a zone that holds them all.
func Labels(names []string, zone string) []string {
	labels := make([]string, len(names))
	for i, name := range names {
		labels[i] = strings.TrimSuffix(name, "."+zone)
		if name == zone {
			labels[i] = "@"
		}
	}
	return labels
}

// RefreshRenewAt has nothing to add, since the engine names the time when it signs.
func (*Engine) RefreshRenewAt(_ context.Context, cert certstore.Certificate) (certstore.Certificate, error) {
	return cert, nil
}

// Reusable goes by the engine's CRL and chain, which any caller may read.
func (e *Engine) Reusable(ctx context.Context, app Application) (*Signed, error) {
	installed, request := app.Installed, app.Request
	if installed == nil || !installed.Holds(request.Names, request.Addresses) || request.TTLSeconds != app.Old.Request.TTLSeconds {
		return nil, nil
	}
	cert := describe(installed, installed.Leaf.NotAfter)
	if cert.Serial == app.Old.Current.Serial {
		cert = app.Old.Current // Only the record knows when it is due.
	}
	reason, err := e.RevocationReason(ctx, cert)
	if err != nil || reason != "" || isDue(cert) {
		return nil, err
	}
	text, err := fetch(ctx, e.client, e.timeout, e.client.Path("ca_chain"))
	if err != nil {
		return nil, err
	}
	chain, err := pemtext.Certificates(string(text))
	if err != nil || !slices.EqualFunc(chain, installed.Chain, (*x509.Certificate).Equal) {
		return nil, err
	}
	return &Signed{installed, cert}, nil
}

// RevocationReason reads the CRL, which a workload may do too.
func (e *Engine) RevocationReason(ctx context.Context, cert certstore.Certificate) (string, error) {
	list, known := e.crls[cert.Issuer]
	if !known {
		list.reasons, list.err = e.readCRL(ctx, cert.Issuer)
		e.crls[cert.Issuer] = list
	}
	return list.reasons[cert.Serial], list.err
}

func (e *Engine) readCRL(ctx context.Context, issuer string) (map[string]string, error) {
	path := e.client.Path("issuer/" + issuer + "/crl")
	if issuer == "" {
		path = e.client.Path("crl") // This is the CRL of the CA that signs now.
	}
	der, err := fetch(ctx, e.client, e.timeout, path)
	if engine.Status(err) == http.StatusNotFound {
		return nil, nil // The mount was rebuilt without that CA, and knows of no revocation.
	}
	if err != nil {
		return nil, err
	}
	list, err := x509.ParseRevocationList(der)
	if err != nil {
		return nil, fmt.Errorf("%s is not a CRL: %w", path, err)
	}
	byCode := map[int]string{}
	for reason, code := range ReasonCodes {
		byCode[code] = reason
	}
	reasons := map[string]string{}
	for _, entry := range list.RevokedCertificateEntries {
		reasons[keypair.Serial(entry.SerialNumber)] = cmp.Or(byCode[entry.ReasonCode], Unspecified)
	}
	return reasons, nil
}
