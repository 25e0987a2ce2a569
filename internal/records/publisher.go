// Package records reads and changes the records of a key's zones. A change is planned on a Draft, which reads what is
// there (read.go) and refuses conflicts (conflict.go). The difference becomes updates (compile.go), which are sent unless
// it is a dry run (edit.go). What users ask for, such as Add and Import, is in operations.go and import.go.
//
// The zones are kept by a backend.Backend. For one that is no DNS server, service.go keeps the listings, rules.go fits a plan to
// what it stores, and batch.go sends it.
package records

import (
	"context"
	"errors"
	"fmt"
	"net/netip"
	"slices"
	"strings"

	"github.com/miekg/dns"

	"github.com/tenantzone/tenantzone/internal/dnsname"
	"github.com/tenantzone/tenantzone/internal/fault"
	"github.com/tenantzone/tenantzone/internal/reverse"
	"github.com/tenantzone/tenantzone/internal/rfc2136"
)

var (
	// ErrNoTransfer is in the error of Load for a key that may not transfer the zone.
	ErrNoTransfer = rfc2136.ErrNoTransfer
	// ErrNoZone is in the error for a name, or an address's reverse name, that lies in none of the zones.
	ErrNoZone = rfc2136.ErrNoZone
)

// Publisher changes the zones of one key. It is not safe for concurrent use.
type Publisher struct {
	// Client is the DNS server that keeps the zones, unless Service is set. A service needs Discover.
	Client  rfc2136.Client
	Service *Service
	// Zones are the key's zones. Relative names lie in the first.
	Zones []string
	// Discover says that Zones is not the whole list, so that the server is asked for each name's zone.
	Discover bool
	// AutoPTR says that the server keeps PTRs in step with addresses.
	AutoPTR bool
	// NoTransfer says that the key is known not to transfer. Trying would leave a refusal in the history.
	NoTransfer bool
	// Progress, if set, is called after each message of an edit that takes several.
	Progress func(sent, total int)
	// OnWritten, if set, is called after an edit for each set that it changed, or found to be as its plan wants.
	OnWritten func(zone, name string, rrtype uint16)

	found map[string]string // It maps a name to the zone that the server gave for it.
	// owned has what the server said of each zone that it was asked about.
	owned map[string]rfc2136.Ownership
	// classless is those of Zones that belong to small networks, or nil until it is needed.
	classless []dnsname.Name
	// approved, unless it is nil, has the only changes that may be made.
	approved map[Change]bool
}

// Name makes a full name, in lower case and with its final dot, of one that a user wrote.
// A name without that dot is full if it lies in one of the zones, or looks as if it were meant to be.
func (p *Publisher) Name(text string) (string, error) {
	if text == "@" && len(p.Zones) > 0 {
		return dns.CanonicalName(p.Zones[0]), nil
	}
	if err := checkName(text); err != nil {
		return "", err
	}
	name := dns.CanonicalName(text)
	if _, ok := p.ZoneOf(name); ok {
		return name, nil
	}
	switch dotted := dns.CountLabel(name) > 1; {
	case len(p.Zones) == 0 && (dotted || dns.IsFqdn(text)), p.Discover && (dns.IsFqdn(text) || p.looksFull(name)):
		return name, nil
	case len(p.Zones) == 0:
		return "", fault.Usage("%q is a relative name, and there is no zone to put it in: give the full name, or --zone", text)
	case dns.IsFqdn(text):
		return "", p.outside(name)
	}
	whole := name + dns.CanonicalName(p.Zones[0])
	if p.looksFull(name) {
		return "", fault.Usage("%w. If you mean the name inside your zone, write %s", p.outside(name), whole)
	}
	return whole, checkName(whole)
}

// Target makes a full name of one that a record points at, which may lie anywhere.
func (p *Publisher) Target(text string) (string, error) {
	if text == "." {
		return text, nil
	}
	if text != "@" {
		if err := checkName(text); err != nil {
			return "", err
		}
	}
	name := dns.CanonicalName(text)
	if _, ok := p.ZoneOf(name); ok || dns.IsFqdn(text) || p.looksFull(name) {
		return name, nil
	}
	whole, err := p.Name(text)
	if err == nil && whole != name && dns.CountLabel(name) > 1 {
		return "", fault.Usage("the target %q could be relative or full: write %s or %s", text, whole, name)
	}
	return whole, err
}

func (p *Publisher) outside(name string) error {
	if addr := addressAt(name); addr.Is4() && p.ReverseName(addr) != reverse.Name(addr).String() {
		return fault.Usage("%w of yours holds %s: the PTR of %s is at %s", ErrNoZone, name, addr, p.ReverseName(addr))
	}
	return fault.Usage("%w of yours holds %s: you have %s", ErrNoZone, name, strings.Join(p.Zones, " "))
}

func checkName(text string) error {
	if _, err := netip.ParseAddr(text); err == nil {
		return fault.Usage("%s is an address, and a name is needed here", text)
	}
	for _, r := range text {
		if r > 127 {
			return fault.Usage("%q is not an ASCII name: write it in its xn-- form", text)
		}
		if !strings.ContainsRune("abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789-_*./", r) {
			return fault.Usage("%q is not a DNS name: it holds %q", text, r)
		}
	}
	if _, ok := dns.IsDomainName(text); !ok || text[0] == '.' || len(dns.Fqdn(text)) > 254 {
		return fault.Usage("%q is not a DNS name: each label takes 1 to 63 characters, and the whole at most 253", text)
	}
	return nil
}

// ZoneOf returns the closest known zone that holds a full name. It does not ask the server, as FindZone may.
func (p *Publisher) ZoneOf(name string) (zone string, ok bool) {
	name = dns.CanonicalName(name)
	if found, ok := p.found[name]; ok {
		return found, true
	}
	for _, z := range p.Zones {
		z = dns.CanonicalName(z)
		// The suffix rules most zones out cheaply, but would take an escaped dot for the end of a label.
		if len(z) > len(zone) && strings.HasSuffix(name, z) && dns.IsSubDomain(z, name) {
			zone = z
		}
	}
	return zone, zone != ""
}

// FindZone returns the zone that holds a full name, or ErrNoZone.
func (p *Publisher) FindZone(ctx context.Context, name string) (string, error) {
	name = dns.CanonicalName(name)
	known, isKnown := p.ZoneOf(name)
	// A service may have a zone below a known one, with no delegation to show it. A record in the parent would never be answered.
	mayBeCloser := p.Service != nil && p.Discover && p.found[name] == ""
	if isKnown && !mayBeCloser {
		return known, nil
	}
	if !p.Discover {
		return "", p.outside(name)
	}
	zone, err := p.backend().FindZone(ctx, name)
	if isKnown && (errors.Is(err, ErrNoZone) || err == nil && len(zone) < len(known)) {
		return known, nil // The service lacks the zone that the user named, as its listing will say. No other takes its place.
	}
	if err != nil {
		return "", err
	}
	if p.found == nil {
		p.found = map[string]string{}
	}
	p.found[name] = zone
	return zone, nil
}

// ownership asks the server once for each zone, and only if OpenBao has not listed the key's zones.
func (p *Publisher) ownership(ctx context.Context, zone string) rfc2136.Ownership {
	if p.Service != nil {
		return rfc2136.Unknown
	}
	if !p.Discover {
		return rfc2136.Own
	}
	if p.owned == nil {
		p.owned = map[string]rfc2136.Ownership{}
	}
	if _, asked := p.owned[zone]; !asked {
		p.owned[zone] = p.Client.Ownership(ctx, zone)
	}
	return p.owned[zone]
}

func (p *Publisher) noZoneNamed() error {
	if p.Service != nil {
		return fault.Usage("%s may have many zones: name the zone, as with --zone", p.Service.name)
	}
	return fault.Usage("a key file does not say which zone it is for: name the zone, as with --zone")
}

// Zone returns the zone that a user named. With no name, it is the first.
func (p *Publisher) Zone(ctx context.Context, text string) (string, error) {
	if text == "" && len(p.Zones) == 0 {
		return "", p.noZoneNamed()
	}
	if text == "" {
		text = "@"
	}
	if p.Discover && strings.Contains(text, ".") {
		text = dns.Fqdn(text)
	}
	name, err := p.Name(text)
	if err != nil || slices.ContainsFunc(p.Zones, func(z string) bool { return dns.CanonicalName(z) == name }) {
		return name, err
	}
	if !p.Discover {
		return "", fault.Usage("%s is not a zone of yours: you have %s", name, strings.Join(p.Zones, " "))
	}
	if err := p.checkZone(ctx, name); err != nil {
		return "", fmt.Errorf("zone %s: %w", name, err)
	}
	return name, nil
}
