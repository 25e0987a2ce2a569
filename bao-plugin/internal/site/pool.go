package site

import (
	"cmp"
	"math"
	"net/netip"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/tenantzone/tenantzone/bao-plugin/internal/hostname"
	"github.com/tenantzone/tenantzone/bao-plugin/internal/network"
	"github.com/tenantzone/tenantzone/bao-plugin/internal/refusal"
)

const (
	maxServers = 32
	maxTimer   = math.MaxInt32 * time.Second // RFC 2181 section 8
	// catalogMember is as long as the name of a member within a catalog zone (RFC 9432 section 4.1).
	catalogMember = "0123456789abcdef.zones."
)

// Pool is a set of DNS servers, and the apex of every zone that they serve. Primary, UpdateServer and Hostmaster are
// zero unless the operator set them, so that their defaults follow the other fields.
type Pool struct {
	Name         string             `json:"name"`
	Nameservers  []hostname.Name    `json:"nameservers"`
	Primary      hostname.Name      `json:"primary,omitzero"`
	Addresses    []network.Endpoint `json:"addresses"`
	UpdateServer network.Endpoint   `json:"update_server,omitzero"`
	Hostmaster   Mailbox            `json:"hostmaster,omitzero"`
	TTL          time.Duration      `json:"ttl"`
	NegativeTTL  time.Duration      `json:"negative_ttl"`
	Refresh      time.Duration      `json:"refresh"`
	Retry        time.Duration      `json:"retry"`
	Expire       time.Duration      `json:"expire"`
	MatchClients []netip.Prefix     `json:"match_clients,omitempty"`
	Attributes   map[string]string  `json:"attributes,omitempty"`

	// SiteZones is the parent zones that the pool serves itself. SiteID is to their keys what a tenant's ID is to its own.
	SiteZones []hostname.Name `json:"site_zones,omitempty"`
	SiteID    TenantID        `json:"site_id,omitzero"`

	// DNSSEC is whether the zones are to be signed. The keys are kept apart from this, in a signing.Keyring.
	DNSSEC bool `json:"dnssec,omitempty"`

	// CatalogZone is set by WithDefaults. It stays zero where the names of the pool and the domain leave no room for one.
	CatalogZone hostname.Name `json:"-"`
}

// NewPool returns a pool with the default timers.
func NewPool(name string) Pool {
	return Pool{
		Name: name, TTL: time.Hour, NegativeTTL: 10 * time.Second, Refresh: time.Hour, Retry: 10 * time.Minute, Expire: 14 * 24 * time.Hour,
	}
}

// Check reports the first rule that the pool breaks.
func (p Pool) Check() error {
	if err := cmp.Or(
		CheckName("pool", p.Name),
		checkCount("nameservers", len(p.Nameservers), 1, maxServers),
		checkCount("addresses", len(p.Addresses), 1, maxServers),
		checkCount("match_clients", len(p.MatchClients), 0, maxSources),
		checkMetadata("attributes", p.Attributes),
		checkTimer("ttl", p.TTL, 0),
		checkTimer("negative_ttl", p.NegativeTTL, 0),
		checkTimer("refresh", p.Refresh, time.Second),
		checkTimer("retry", p.Retry, time.Second),
		checkTimer("expire", p.Expire, time.Second),
	); err != nil {
		return err
	}
	if p.Expire < p.Refresh+p.Retry {
		return refusal.Invalid("expire: a secondary would drop the zone after %s, before it has retried: "+
			"use at least refresh plus retry, %s", p.Expire, p.Refresh+p.Retry)
	}
	return nil
}

func checkTimer(field string, value, least time.Duration) error {
	if value < least || value > maxTimer {
		return refusal.Invalid("%s: %s is out of range: use %d to %d seconds", field, value, least/time.Second, maxTimer/time.Second)
	}
	return nil
}

// WithDefaults returns a checked pool with every field filled in.
func (p Pool) WithDefaults(domain hostname.Name) Pool {
	p.Primary = cmp.Or(p.Primary, p.Nameservers[0])
	p.UpdateServer = cmp.Or(p.UpdateServer, p.Addresses[0])
	p.Hostmaster = cmp.Or(p.Hostmaster, Mailbox{"hostmaster", domain})
	catalog := p.Name + "." + domain.String() + ".catalog.invalid"
	if _, err := hostname.Parse(catalogMember + catalog); err == nil {
		p.CatalogZone = hostname.Must(catalog)
	}
	return p
}

// Hosts returns the names of the pool's servers. A tenant that held one could pose as the pool.
func (p Pool) Hosts() []hostname.Name {
	hosts := slices.Clone(p.Nameservers)
	if !p.Primary.IsZero() {
		hosts = append(hosts, p.Primary)
	}
	if name, err := hostname.Parse(p.UpdateServer.Host); err == nil {
		hosts = append(hosts, name)
	}
	return hosts
}

// ServerAddresses returns what the name servers' address records hold. A referral leads only to port 53, so addresses on
// another port are left out, unless there are no others.
func (p Pool) ServerAddresses() []netip.Addr {
	var all, usual []netip.Addr
	for _, endpoint := range p.Addresses {
		address, _ := netip.ParseAddr(endpoint.Host) // Only addresses are stored here.
		all = append(all, address)
		if endpoint.PortOrDefault() == 53 {
			usual = append(usual, address)
		}
	}
	if len(usual) == 0 {
		return all
	}
	return usual
}

// Mailbox is the contact in an SOA record.
type Mailbox struct {
	Local  string        `json:"local"`
	Domain hostname.Name `json:"domain"`
}

var (
	mailAddress = regexp.MustCompile(`^([A-Za-z0-9_+.-]+)@(.+)$`)
	soaMailbox  = regexp.MustCompile(`^((?:[A-Za-z0-9_+-]|\\\.)+)\.(.+)$`)
)

// ParseMailbox reads dns.admin@example.net, or the same in SOA form: dns\.admin.example.net.
func ParseMailbox(text string) (Mailbox, error) {
	parts := mailAddress.FindStringSubmatch(text)
	if parts == nil {
		parts = soaMailbox.FindStringSubmatch(text)
	}
	if parts == nil {
		return Mailbox{}, refusal.Invalid("%s is not a mailbox: write it like hostmaster@example.net", refusal.Quote(text))
	}
	domain, err := hostname.Parse(parts[2])
	if err != nil {
		return Mailbox{}, err
	}
	local := strings.ToLower(strings.ReplaceAll(parts[1], `\.`, "."))
	if len(local) > 63 || len(local)+len(domain.Absolute()) > 253 {
		return Mailbox{}, refusal.Invalid("%s does not fit in a DNS name: use at most 63 bytes before the @, and 253 in all",
			refusal.Quote(text))
	}
	return Mailbox{local, domain}, nil
}

// String returns the mailbox as an e-mail address.
func (m Mailbox) String() string { return m.Local + "@" + m.Domain.String() }

// Absolute returns the mailbox as a name in zone-file syntax (RFC 1035 section 8).
func (m Mailbox) Absolute() string {
	return strings.ReplaceAll(m.Local, ".", `\.`) + "." + m.Domain.Absolute()
}
