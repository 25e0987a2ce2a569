// Package cloudflare is the back end for zones at Cloudflare.
//
// credentials.go reads the environment, client.go sends one request, and pages.go reads a whole listing. record.go translates a
// record, contents.go sorts a zone's records into plain and foreign sets, and apply.go sends the batches that batch.go plans.
package cloudflare

import (
	"context"
	"fmt"
	"maps"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/miekg/dns"

	"github.com/tenantzone/tenantzone/internal/backend"
	"github.com/tenantzone/tenantzone/internal/dnsname"
	"github.com/tenantzone/tenantzone/internal/fault"
)

const (
	minTTL, maxTTL = 60, 86400
	// zonesPerPage is the most that the API allows. One page of records holds any zone but the largest of the Enterprise plan.
	zonesPerPage, recordsPerPage = 50, 5000
	// zonesKeptFor lets a command that runs for days see a new zone.
	zonesKeptFor = time.Minute
)

// Options are the settings that do not come from Cloudflare's own environment variables.
type Options struct {
	// Patience is how long a request is tried again while Cloudflare is away or busy.
	Patience time.Duration
	// Progress, if set, gets a line for each wait.
	Progress func(line string)
	// ZoneIDs choose among zones that share a name.
	ZoneIDs []string
}

// Backend implements backend.Backend.
type Backend struct {
	client  *client
	zoneIDs []string

	// zones are those that the credentials could see at zonesRead.
	zones     map[dnsname.Name][]zone
	zonesRead time.Time
}

// zone is a zone as the API describes it.
type zone struct {
	ID      string `json:"id"`
	Name    string `json:"name"`
	Status  string `json:"status"`
	Account struct {
		Name string `json:"name"`
	} `json:"account"`
	NameServers       []string `json:"name_servers"`
	VanityNameServers []string `json:"vanity_name_servers"`
}

func (z zone) identifier() string { return z.ID }

func (z zone) recordsPath() string { return "/zones/" + url.PathEscape(z.ID) + "/dns_records" }

// New reads the credentials from the environment. It sends no request.
func New(_ context.Context, options Options) (*Backend, error) {
	access, err := accessFromEnvironment()
	if err != nil {
		return nil, err
	}
	client, err := newClient(access, options)
	if err != nil {
		return nil, err
	}
	return &Backend{client: client, zoneIDs: options.ZoneIDs}, nil
}

// Rules implements backend.Backend. It does not promise Atomic, since a group may be larger than a batch.
func (b *Backend) Rules() backend.Rules {
	return backend.Rules{Types: slices.Sorted(maps.Keys(layouts)), MinTTL: minTTL, MaxTTL: maxTTL}
}

// FindZone implements backend.Backend.
func (b *Backend) FindZone(ctx context.Context, name string) (string, error) {
	apex, _, err := b.closestZone(ctx, name)
	if err != nil {
		return "", err
	}
	return apex.String(), nil
}

// List implements backend.Backend.
func (b *Backend) List(ctx context.Context, name string) (backend.Listing, error) {
	contents, err := b.read(ctx, name)
	if err != nil {
		return backend.Listing{}, err
	}
	return contents.listing(), nil
}

// read returns all that a zone has now.
func (b *Backend) read(ctx context.Context, name string) (*contents, error) {
	apex, z, err := b.closestZone(ctx, name)
	if err != nil {
		return nil, err
	}
	if apex.String() != dns.CanonicalName(name) {
		return nil, fault.Usage("%w %s at Cloudflare: the name lies in the zone %s", backend.ErrNoZone, name, apex)
	}
	records, err := readAll[record](ctx, b.client, z.recordsPath(), recordsPerPage)
	if err != nil {
		return nil, fmt.Errorf("listing %s: %w", apex, err)
	}
	return newContents(z, apex, records)
}

func (b *Backend) closestZone(ctx context.Context, name string) (dnsname.Name, zone, error) {
	parsed, err := dnsname.Parse(name)
	if err != nil {
		return "", zone{}, fault.Usage("%w", err)
	}
	if err := b.readZones(ctx); err != nil {
		return "", zone{}, err
	}
	for apex := parsed; apex != dnsname.Root; apex = apex.Parent() {
		if len(b.zones[apex]) > 0 {
			z, err := b.choose(apex)
			return apex, z, err
		}
	}
	return "", zone{}, fault.Usage("%w at Cloudflare holds %s: check the name, and that the token is for its zone",
		backend.ErrNoZone, parsed)
}

// readZones lists all the zones at once. To ask for each name's ancestors would take a request for each host of an inventory.
func (b *Backend) readZones(ctx context.Context) error {
	if b.zones != nil && time.Since(b.zonesRead) < zonesKeptFor {
		return nil
	}
	all, err := readAll[zone](ctx, b.client, "/zones", zonesPerPage)
	if err != nil {
		return fmt.Errorf("listing the zones: %w", err)
	}
	// Without this check, a token that sees only the twin of the chosen zone would change the twin.
	for _, id := range b.zoneIDs {
		if !slices.ContainsFunc(all, func(z zone) bool { return z.ID == id }) {
			return fault.Usage("these credentials see no zone at Cloudflare with the ID %q: check --zone-id, and the token's zones", id)
		}
	}
	zones := map[dnsname.Name][]zone{}
	for _, z := range all {
		apex, err := dnsname.Parse(z.Name)
		if err != nil {
			return fmt.Errorf("listing the zones at Cloudflare: %w", err)
		}
		zones[apex] = append(zones[apex], z)
	}
	b.zones, b.zonesRead = zones, time.Now()
	return nil
}

// choose returns the one zone of a name. Several accounts can each have a zone of that name.
func (b *Backend) choose(apex dnsname.Name) (zone, error) {
	candidates := b.zones[apex]
	chosen := slices.DeleteFunc(slices.Clone(candidates), func(z zone) bool { return !slices.Contains(b.zoneIDs, z.ID) })
	if len(chosen) > 0 {
		candidates = chosen
	}
	if len(candidates) == 1 {
		return candidates[0], nil
	}
	var list []string
	for _, z := range candidates {
		list = append(list, b.client.safe(fmt.Sprintf("%s (%s, in the account %q)", z.ID, z.Status, z.Account.Name)))
	}
	return zone{}, fault.Usage("%d zones at Cloudflare are named %s: %s; choose one with --zone-id",
		len(list), apex, strings.Join(list, ", "))
}
