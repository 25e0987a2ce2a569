package certify

import (
	"cmp"
	"context"
	"crypto/sha256"
	"crypto/x509"
	"encoding/hex"
	"fmt"
	"net/http"
	"net/url"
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

const (
	keyCompromise = "key_compromise"
	unspecified   = "unspecified"
)

// Reasons are the reasons for a revocation, by their codes in RFC 5280, section 5.3.1.
var Reasons = map[int]string{
	0: unspecified, 1: keyCompromise, 3: "affiliation_changed", 4: "superseded", 5: "cessation_of_operation", 9: "privilege_withdrawn",
}

// CA is the engine, as one tenant sees it.
type CA struct {
	Authority certstore.Authority

	client   *engine.Client
	patience time.Duration
	crls     map[string]crl // By issuer.
}

type crl struct {
	reasons map[string]string // By serial number.
	err     error
}

// NewCA calls nothing. It reads each CRL once, so make a new one for each round of work.
func NewCA(client *engine.Client, s settings.Settings, tenant string) *CA {
	return &CA{client: client, patience: s.Timeout, crls: map[string]crl{}, Authority: AuthorityOf(s, tenant)}
}

// AuthorityOf names the engine that settings lead to.
func AuthorityOf(s settings.Settings, tenant string) certstore.Authority {
	return certstore.Authority{
		Kind: certstore.KindEngine, Address: s.Origin(), Namespace: s.Namespace, Mount: s.Mount, Tenant: tenant,
	}
}

// sign returns a certificate only if it is the one that was asked for.
func (ca *CA) sign(ctx context.Context, key *keypair.Key, request certstore.Request, _ *certstore.Record) (*keypair.Pair, certstore.Certificate, error) {
	var none certstore.Certificate
	csr, err := key.CSR()
	if err != nil {
		return nil, none, err
	}
	if _, err := ca.client.Tenant(ctx); err != nil { // SignPath depends on it.
		return nil, none, err
	}
	fields := engine.Fields{"csr": csr, "zone": request.Zone, "labels": labelsOf(request.Names, request.Zone)}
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
	}](ctx, ca.client, ca.client.SignPath(), fields)
	if engine.Status(err) == http.StatusBadRequest && strings.Contains(err.Error(), "reported as compromised") {
		return nil, none, fault.Refused("%w", errKeyBarred)
	} else if err != nil {
		return nil, none, err
	}
	pair, err := keypair.Match(key, answer.Certificate+"\n"+strings.Join(answer.Chain, "\n"))
	if err == nil && !pair.Holds(request.Names, request.Addresses) {
		err = fmt.Errorf("the certificate is for %v and %v", pair.Leaf.DNSNames, pair.Leaf.IPAddresses)
	}
	if err != nil {
		return nil, none, fmt.Errorf("the answer of %s is wrong, and was not installed: %w", ca.client.SignPath(), err)
	}
	return pair, describe(pair, time.Unix(answer.RenewAt, 0)), nil
}

func describe(pair *keypair.Pair, renewAt time.Time) certstore.Certificate {
	// The engine names an issuer by its key.
	issuer := sha256.Sum256(pair.Chain[0].RawSubjectPublicKeyInfo)
	return certstore.Certificate{
		Serial: keypair.Serial(pair.Leaf.SerialNumber), Issuer: hex.EncodeToString(issuer[:16]), Expiration: pair.Leaf.NotAfter.UTC(), RenewAt: renewAt.UTC(),
	}
}

func (ca *CA) fetch(ctx context.Context, path string) ([]byte, error) {
	return fetch(ctx, ca.client, ca.patience, ca.client.Path(path))
}

func fetch(ctx context.Context, client *engine.Client, patience time.Duration, path string) ([]byte, error) {
	var reply engine.Reply
	err := fault.Retry(ctx, patience, nil, func() (err error) {
		reply, err = client.Fetch(ctx, path, nil)
		return err
	})
	return reply.Body, err
}

// advise has nothing to add: the engine names the time when it signs.
func (*CA) advise(_ context.Context, cert certstore.Certificate) (certstore.Certificate, error) {
	return cert, nil
}

func (ca *CA) standing(ctx context.Context, _ *keypair.Key, installed *keypair.Pair, request certstore.Request, old *certstore.Record) (*keypair.Pair, certstore.Certificate, error) {
	if installed == nil || !installed.Holds(request.Names, request.Addresses) || request.TTLSeconds != old.Request.TTLSeconds {
		return nil, certstore.Certificate{}, nil
	}
	held := describe(installed, installed.Leaf.NotAfter)
	if held.Serial == old.Current.Serial {
		held = old.Current
	}
	reason, err := ca.Revocation(ctx, held)
	if err != nil {
		return nil, held, err
	}
	if sameCA, err := ca.stillSignsWith(ctx, installed); err != nil || reason != "" || !sameCA || !time.Now().Before(held.RenewAt) {
		return nil, held, err
	}
	return installed, held, nil
}

// stillSignsWith reports whether a new certificate would come with the pair's chain.
func (ca *CA) stillSignsWith(ctx context.Context, pair *keypair.Pair) (bool, error) {
	text, err := ca.fetch(ctx, "ca_chain")
	if err != nil {
		return false, err
	}
	chain, err := pemtext.Certificates(string(text))
	return slices.EqualFunc(chain, pair.Chain, (*x509.Certificate).Equal), err
}

// Revocation returns why a certificate is revoked, or nothing. It reads the CRL, which a workload may too.
func (ca *CA) Revocation(ctx context.Context, cert certstore.Certificate) (string, error) {
	list, known := ca.crls[cert.Issuer]
	if !known {
		list.reasons, list.err = ca.readCRL(ctx, cert.Issuer)
		ca.crls[cert.Issuer] = list
	}
	return list.reasons[cert.Serial], list.err
}

func (ca *CA) readCRL(ctx context.Context, issuer string) (map[string]string, error) {
	path := "issuer/" + issuer + "/crl"
	if issuer == "" {
		path = "crl" // Of the CA that signs now.
	}
	der, err := ca.fetch(ctx, path)
	if engine.Status(err) == http.StatusNotFound {
		return nil, nil // The mount was rebuilt without that CA, and knows of no revocation.
	} else if err != nil {
		return nil, err
	}
	list, err := x509.ParseRevocationList(der)
	if err != nil {
		return nil, fmt.Errorf("%s is not a CRL: %w", ca.client.Path(path), err)
	}
	reasons := map[string]string{}
	for _, entry := range list.RevokedCertificateEntries {
		reasons[keypair.Serial(entry.SerialNumber)] = cmp.Or(Reasons[entry.ReasonCode], unspecified)
	}
	return reasons, nil
}

// Issued is an entry of the tenant's inventory.
type Issued struct {
	Serial     string   `json:"serial_number"`
	Names      []string `json:"names"`
	Addresses  []string `json:"ip_sans"`
	State      string   `json:"state"`
	Reason     string   `json:"reason"`
	Expiration int64    `json:"expiration"`
	ReplacedBy string   `json:"replaced_by"`
}

// Inventory returns the tenant's certificates. A workload may not ask.
func (ca *CA) Inventory(ctx context.Context) ([]Issued, error) {
	var all []Issued
	for query := (url.Values{"list": {"true"}, "limit": {"1000"}}); ; {
		page, err := engine.Read[struct {
			Keys []string          `json:"keys"`
			Info map[string]Issued `json:"key_info"`
		}](ctx, ca.client, ca.client.Self("certs"), query)
		if err != nil && engine.Status(err) != http.StatusNotFound {
			return nil, err
		}
		if len(page.Keys) == 0 {
			return all, nil
		}
		for _, serial := range page.Keys {
			all = append(all, page.Info[serial])
			query.Set("after", serial)
		}
	}
}
