// Package freeipa keeps zones in FreeIPA, through its JSON-RPC API. There each name is one LDAP entry, with an attribute for each
// type of record and one TTL.
package freeipa

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/miekg/dns"

	"github.com/tenantzone/tenantzone/api"
	"github.com/tenantzone/tenantzone/internal/backend"
	"github.com/tenantzone/tenantzone/internal/dnsname"
	"github.com/tenantzone/tenantzone/internal/fault"
)

// Options say where the server is, and who is asking.
type Options struct {
	// Server is host[:port] or an https URL, and CACert a PEM file. They default to those of an enrolled host.
	Server, CACert string
	// Without a User and a Password, the login is by the Kerberos ticket that the environment leads to.
	User     string
	Password api.Secret
	// StateDir is where refused logins are counted from one process to the next.
	StateDir string
	// Patience is how long a server that is away is tried again.
	Patience time.Duration
	// Progress gets a line for each wait.
	Progress func(line string)
}

// Backend is a backend.Backend.
type Backend struct {
	client *client
	// zones is what the server had at zonesRead.
	zones     map[dnsname.Name]zoneState
	zonesRead time.Time
	// listed has each zone's last listing, with the changes since. A value is removed by the spelling in which it is stored.
	listed map[string]directory
}

// New checks the options. It sends nothing yet.
func New(_ context.Context, options Options) (*Backend, error) {
	client, err := newClient(options, enrolmentDir)
	if err != nil {
		return nil, err
	}
	return &Backend{client: client, listed: map[string]directory{}}, nil
}

// writableTypes are those that FreeIPA stores as they are given. It also has CERT, LOC and NAPTR, but in a syntax of its own,
// and it changes the case of a NAPTR's flags.
var writableTypes = []uint16{
	dns.TypeA, dns.TypeAAAA, dns.TypeAFSDB, dns.TypeCNAME, dns.TypeDNAME, dns.TypeDS, dns.TypeKX, dns.TypeMX,
	dns.TypeNS, dns.TypePTR, dns.TypeSRV, dns.TypeSSHFP, dns.TypeTLSA, dns.TypeTXT, dns.TypeURI,
}

// Rules implements backend.Backend.
func (b *Backend) Rules() backend.Rules {
	return backend.Rules{Types: slices.Clone(writableTypes), MaxTTL: 1<<31 - 1, OneTTLPerName: true}
}

type zoneState int

const (
	active zoneState = iota + 1
	disabled
	forwarded
)

// zonesLast is how long the list of zones is used, so that a watch learns of a new zone.
const zonesLast = time.Minute

// FindZone implements backend.Backend.
func (b *Backend) FindZone(ctx context.Context, name string) (string, error) {
	zone, err := dnsname.Parse(name)
	if err != nil {
		return "", fault.Usage("%q: %w", name, err)
	}
	if time.Since(b.zonesRead) > zonesLast {
		if err := b.readZones(ctx); err != nil {
			return "", err
		}
	}
	for b.zones[zone] == 0 && zone != dnsname.Root {
		zone = zone.Parent()
	}
	switch b.zones[zone] {
	case active:
		return zone.String(), nil
	case disabled:
		return "", errDisabled(zone.String())
	case forwarded:
		return "", fault.Usage("%w for %s: in FreeIPA %s is a forward zone, whose records other servers keep",
			backend.ErrNoZone, name, zone)
	}
	return "", fault.Usage("%w for %s in FreeIPA: add one, or give this account the permission to manage it", backend.ErrNoZone, name)
}

func errDisabled(zone string) error {
	return fault.Refused("the zone %s is disabled in FreeIPA, so nobody would see its records: run ipa dnszone-enable", zone)
}

func (b *Backend) readZones(ctx context.Context) error {
	zones := map[dnsname.Name]zoneState{}
	for _, method := range []string{"dnsforwardzone_find", "dnszone_find"} {
		found, err := b.client.search(ctx, method, "the zones")
		if err != nil {
			return err
		}
		for _, zone := range found {
			name, err := dnsname.Parse(zone.first("idnsname"))
			if err != nil {
				return fmt.Errorf("FreeIPA lists a zone as %q: %w", zone.first("idnsname"), err)
			}
			switch {
			case method == "dnszone_find" && zone.isDisabled():
				zones[name] = disabled
			case method == "dnszone_find":
				zones[name] = active
			case !zone.isDisabled():
				zones[name] = forwarded
			}
		}
	}
	b.zones, b.zonesRead = zones, time.Now()
	return nil
}

// List implements backend.Backend.
func (b *Backend) List(ctx context.Context, zone string) (backend.Listing, error) {
	delete(b.listed, zone)
	found, err := b.client.search(ctx, "dnsrecord_find", "the zone "+zone, zone)
	if err != nil {
		return backend.Listing{}, err
	}
	entries, err := readDirectory(zone, found)
	if err != nil {
		return backend.Listing{}, err
	}
	b.listed[zone] = entries
	return entries.listing(zone), nil
}
