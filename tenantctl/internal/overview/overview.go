// Package overview gathers the state of a whole site from the engine. It changes nothing, asks no DNS server, and makes two
// requests for each pool and a few more, however many tenants there are.
package overview

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/tenantzone/tenantzone/api"
	"github.com/tenantzone/tenantzone/api/feed"
)

const (
	// maxCertificates is how many of those near their end are fetched.
	maxCertificates = 100
	// caNotice is how long before its end the CA needs a person.
	caNotice = 60 * 24 * time.Hour
)

// Site is the state of a site.
type Site struct {
	// OK means that there are no Problems. Tenants near a limit and certificates near their end are the tenants' to mend.
	OK       bool     `json:"ok"`
	Problems []string `json:"problems"`

	Domain  string   `json:"domain"`
	Servers []Server `json:"servers"`
	// Peers is those that lag most, of PeerCount.
	Peers     []Peer `json:"peers"`
	PeerCount int    `json:"peer_count"`
	// DNSSEC has each pool.
	DNSSEC []Signing `json:"dnssec"`
	// CA and ClientCA are the issuers that sign for servers and for clients, or nil if there is none.
	CA       *CA `json:"ca"`
	ClientCA *CA `json:"client_ca"`

	TenantCount    int      `json:"tenant_count"`
	Suspended      []string `json:"suspended"`
	SuspendedCount int      `json:"suspended_count"`
	// NearLimit is the fullest of NearLimitCount.
	NearLimit      []Usage `json:"near_limit"`
	NearLimitCount int     `json:"near_limit_count"`

	CertificateCount int `json:"certificate_count"`
	// Expiring is the certificates that need renewing, the soonest to end first. MoreExpiring means that it is cut short.
	Expiring     []Certificate `json:"expiring"`
	MoreExpiring bool          `json:"more_expiring"`
}

// CA is an issuer. Expiration is when the first certificate of its chain ends.
type CA struct {
	IssuerID   string    `json:"issuer_id"`
	Subject    string    `json:"subject"`
	Expiration time.Time `json:"expiration"`
}

// Usage is a limit that a tenant is near. Pool is set for a limit on records, which holds in each pool by itself.
type Usage struct {
	feed.Usage
	Pool string `json:"pool,omitempty"`
}

// Certificate is one that needs renewing.
type Certificate struct {
	Tenant       string    `json:"tenant"`
	SerialNumber string    `json:"serial_number"`
	Names        []string  `json:"names"` // A client has its URI here.
	Addresses    []string  `json:"ip_sans"`
	Expiration   time.Time `json:"expiration"`
	RequestedBy  string    `json:"requested_by"`
}

// Gather needs the operator's policy. Certificates count as near their end if they end within a time, or with 0 if they are due.
func Gather(ctx context.Context, client *api.Client, within time.Duration) (Site, error) {
	config, err := client.Site(ctx)
	if err != nil {
		return Site{}, err
	}
	s := Site{Domain: config.Domain, Problems: []string{}, Servers: []Server{}, Peers: []Peer{}, DNSSEC: []Signing{}, NearLimit: []Usage{}}
	// The tenants go first, because that step tells of an engine which is too old for the others.
	for _, gather := range []func(context.Context, *api.Client) error{s.gatherTenants, s.gatherRestore, s.gatherPools, s.gatherCA} {
		if err := gather(ctx, client); err != nil {
			return Site{}, err
		}
	}
	if err := s.gatherExpiring(ctx, client, within); err != nil {
		return Site{}, err
	}
	slices.SortStableFunc(s.NearLimit, func(a, b Usage) int { return feed.FullestFirst(a.Usage, b.Usage) })
	slices.SortStableFunc(s.Peers, func(a, b Peer) int { return feed.LongestLagFirst(a.PeerLag, b.PeerLag) })
	s.OK = len(s.Problems) == 0
	return s, nil
}

func (s *Site) problem(format string, args ...any) {
	s.Problems = append(s.Problems, fmt.Sprintf(format, args...))
}

func (s *Site) gatherRestore(ctx context.Context, client *api.Client) error {
	notice, err := client.RestoreNotice(ctx)
	if api.CodeOf(err) == api.CodeNotFound {
		return nil
	}
	if err == nil {
		s.problem("OpenBao was restored or rebuilt, as the engine noticed on %s", notice.NoticedAt.Format(time.DateOnly))
	}
	return err
}

func (s *Site) gatherCA(ctx context.Context, client *api.Client) error {
	issuers, err := client.CA().Issuers(ctx)
	if err != nil {
		return err
	}
	for _, issuer := range issuers {
		ca := &CA{issuer.IssuerID, issuer.Subject, issuer.Expiration.Time()}
		switch {
		case !issuer.Active:
		case issuer.Usage == api.UsageClient:
			s.ClientCA = ca
		default:
			s.CA = ca
		}
	}
	switch {
	case s.CA == nil:
		s.problem("there is no CA, so no certificate can be signed")
	case time.Until(s.CA.Expiration) < caNotice:
		s.problem("the CA is good only until %s, and so is every certificate", s.CA.Expiration.Format(time.DateOnly))
	}
	// A site need not have a client CA.
	if s.ClientCA != nil && time.Until(s.ClientCA.Expiration) < caNotice {
		s.problem("the client CA is good only until %s, and so is every client's certificate", s.ClientCA.Expiration.Format(time.DateOnly))
	}
	return nil
}

func (s *Site) gatherTenants(ctx context.Context, client *api.Client) error {
	usage, err := client.Usage(ctx)
	if api.CodeOf(err) == api.CodeNotFound {
		return fmt.Errorf("the engine is older than this tenantctl: run tenantctl site upgrade: %w", err)
	}
	s.TenantCount, s.CertificateCount = usage.TenantCount, usage.CertificateCount
	s.Suspended, s.SuspendedCount = usage.Suspended, usage.SuspendedCount
	s.addNearLimits("", usage.NearLimit, usage.NearLimitCount)
	return err
}

func (s *Site) addNearLimits(pool string, near []feed.Usage, count int) {
	for _, usage := range near {
		s.NearLimit = append(s.NearLimit, Usage{usage, pool})
	}
	s.NearLimitCount += count
}

func (s *Site) gatherExpiring(ctx context.Context, client *api.Client, within time.Duration) error {
	page, err := client.Expiring(ctx, api.CertificateQuery{Within: api.SecondsOf(within), Limit: maxCertificates})
	s.Expiring, s.MoreExpiring = make([]Certificate, len(page.Certificates)), page.Next != ""
	for i, c := range page.Certificates {
		s.Expiring[i] = Certificate{c.Tenant, c.SerialNumber, append(c.Names, c.URISANs...), c.IPSANs, c.Expiration.Time(), c.RequestedBy}
	}
	return err
}
