package stack

import (
	"context"
	"crypto/x509"
	"fmt"
	"maps"
	"sync/atomic"
	"time"

	"github.com/miekg/dns"

	"github.com/tenantzone/tenantzone/integration/internal/port"
	"github.com/tenantzone/tenantzone/integration/internal/siteca"
)

// What Configure writes. Index 1 is 10.20.129.0/24.
const (
	Domain        = "mobile.example.net"
	Organization  = "Example"
	SiteName      = "Mobile"
	TenantNetwork = "10.20.128.0/17"
	NameServer    = "ns1." + Domain
)

// Site is one mount of the engine, with the policies of deploy/ and a login for the operator and for the DNS server.
type Site struct {
	Host  *Host
	Mount string
	// The names of the site's policies.
	OperatorPolicy, TenantPolicy, DNSPolicy string
	Operator, DNS                           *Login
	// DNSPort is the default pool's address, on 127.0.0.1.
	DNSPort *port.Port
	// CA and Issuer, the engine's own certificate, are set by Ceremony.
	CA     *siteca.CA
	Issuer *x509.Certificate

	logins atomic.Int64
}

// NewSite mounts the engine at mount. Nothing is written to the engine yet.
func (h *Host) NewSite(ctx context.Context, mount string) (*Site, error) {
	s := &Site{Host: h, Mount: mount}
	err := h.Mount(ctx, mount)
	if err != nil {
		return nil, err
	}
	for role, name := range map[string]*string{"operator": &s.OperatorPolicy, "tenant": &s.TenantPolicy, "dns": &s.DNSPolicy} {
		if *name, err = h.LoadPolicy(ctx, mount, role); err != nil {
			return nil, err
		}
	}
	if s.Operator, err = s.NewLogin(ctx, "operator", s.OperatorPolicy, nil); err != nil {
		return nil, err
	}
	if s.DNS, err = s.NewLogin(ctx, "dns", s.DNSPolicy, nil); err != nil {
		return nil, err
	}
	if s.DNSPort, err = port.Reserve(); err != nil {
		return nil, err
	}
	return s, nil
}

// Close gives up the site's port. The mount goes with its host.
func (s *Site) Close() { s.DNSPort.Release() }

// Client calls the site's paths with any token, or with none.
func (s *Site) Client(token string) (*Client, error) { return NewClient(s.Host.Addr, s.Mount, token) }

// Configure writes config and the default pool, as the operator.
func (s *Site) Configure(ctx context.Context) error {
	_, err := s.Operator.Write(ctx, "config", Fields{
		"domain": Domain, "organization": Organization, "site": SiteName, "tenant_network": TenantNetwork,
	})
	if err != nil {
		return err
	}
	_, err = s.Operator.Write(ctx, "pools/default", Fields{"nameservers": NameServer, "addresses": s.DNSPort.V4().String()})
	return err
}

// Ceremony has the engine make a P-256 key, signs its CSR under a new root and site CA, and hands it the chain.
func (s *Site) Ceremony(ctx context.Context) error {
	generated, err := s.Operator.Write(ctx, "intermediate/generate/internal", Fields{"key_type": "ec"})
	if err != nil {
		return err
	}
	if s.CA, err = siteca.New(Domain); err != nil {
		return err
	}
	if s.Issuer, err = s.CA.Sign(generated.Text("csr")); err != nil {
		return err
	}
	_, err = s.Operator.Write(ctx, "intermediate/set-signed", Fields{"certificate": siteca.PEM(s.Issuer, s.CA.Site, s.CA.Root)})
	return err
}

// ClientCeremony gives a site that has had its Ceremony a CA for clients, under the same site CA, and returns that CA's certificate.
func (s *Site) ClientCeremony(ctx context.Context) (*x509.Certificate, error) {
	generated, err := s.Operator.Write(ctx, "intermediate/generate/internal", Fields{"usage": "client", "key_type": "ec"})
	if err != nil {
		return nil, err
	}
	issuer, err := s.CA.Sign(generated.Text("csr"), siteca.ForClients(Domain))
	if err != nil {
		return nil, err
	}
	chain := siteca.PEM(issuer, s.CA.Site, s.CA.Root)
	_, err = s.Operator.Write(ctx, "intermediate/set-signed", Fields{"usage": "client", "certificate": chain})
	return issuer, err
}

// Tenant is an onboarded tenant, logged in as its administrator.
type Tenant struct {
	*Login
	Name string
	// Zone and ReverseZones end in a dot.
	Zone         string
	ReverseZones []string
	// Key is the default key, as the tenant read it.
	Key Key
}

// Key is a TSIG key as the engine returns it.
type Key struct {
	Name      string `json:"key_name"`
	Algorithm string `json:"algorithm"`
	Secret    string `json:"secret"`
	// File is the key in BIND's format.
	File string `json:"key_file"`
}

// Sign marks a message to be signed now, and returns the secrets that a client needs for that. The library finds
// one only if the reply spells the key's name as the request did.
func (k Key) Sign(m *dns.Msg) (secrets map[string]string) {
	m.SetTsig(dns.Fqdn(k.Name), dns.Fqdn(k.Algorithm), 300, time.Now().Unix())
	return map[string]string{dns.Fqdn(k.Name): k.Secret}
}

// Onboard makes a login under the tenant policy and, as the operator, a tenant bound to it. fields, such as index, go
// to tenants/<name>.
func (s *Site) Onboard(ctx context.Context, name string, fields Fields) (*Tenant, error) {
	login, err := s.NewLogin(ctx, fmt.Sprintf("%s-%d", name, s.logins.Add(1)), s.TenantPolicy, nil)
	if err != nil {
		return nil, err
	}
	all := Fields{"entity_ids": login.EntityID}
	maps.Copy(all, fields)
	if _, err := s.Operator.Write(ctx, "tenants/"+name, all); err != nil {
		return nil, err
	}
	self, err := login.Read(ctx, "self")
	if err != nil {
		return nil, err
	}
	t := &Tenant{Login: login, Name: name, Zone: dns.Fqdn(self.Text("zone"))}
	for _, zone := range self.Strings("reverse_zones") {
		t.ReverseZones = append(t.ReverseZones, dns.Fqdn(zone))
	}
	key, err := login.Read(ctx, "self/keys/default")
	if err != nil {
		return nil, err
	}
	t.Key, err = Decode[Key](key)
	return t, err
}
