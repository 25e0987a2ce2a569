package syncer

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/netip"
	"regexp"
	"strings"

	"github.com/miekg/dns"

	"github.com/tenantzone/tenantzone/internal/fault"
	"github.com/tenantzone/tenantzone/internal/records"
)

// maxAddresses keeps a name's changes, with their prerequisites, within one update.
const maxAddresses = 64

var hostName = regexp.MustCompile(`^([a-z0-9]([a-z0-9-]*[a-z0-9])?\.)+$`)

// errBadName marks a name that is skipped, while the round goes on with the others.
var errBadName = errors.New("no host can have this name")

// fullName places a source's name in a zone.
func (r *reconciler) fullName(ctx context.Context, text string) (string, error) {
	if r.Subdomain != "" {
		parent, err := r.publisher.Name(r.Subdomain)
		if err != nil {
			return "", err
		}
		text += "." + parent
	}
	name, err := r.publisher.Name(text)
	if err != nil && len(r.publisher.Zones) == 0 && !strings.Contains(text, ".") {
		return "", err // The settings lack a zone, which is no fault of this name.
	}
	if err != nil {
		return "", fmt.Errorf("%w: %w", errBadName, err)
	}
	zone, err := r.publisher.FindZone(ctx, name)
	switch {
	case errors.Is(err, records.ErrNoZone):
		return "", fmt.Errorf("%w: %w", errBadName, err)
	case err != nil:
		return "", err
	case name == zone:
		return "", fmt.Errorf("%w: it is a zone's own", errBadName)
	case !hostName.MatchString(name):
		return "", fmt.Errorf("%w: use only letters, digits and inner hyphens", errBadName)
	}
	return name, nil
}

// mergeHosts lists the source's hosts by their full names. A source may give one name several times, as once for each NIC.
func (r *reconciler) mergeHosts(ctx context.Context, hosts []Host) error {
	for _, host := range hosts {
		if err := context.Cause(ctx); err != nil {
			return err
		}
		name, err := r.fullName(ctx, host.Name)
		if errors.Is(err, errBadName) {
			r.result.Skipped = append(r.result.Skipped, Note{host.Name, err.Error()})
			continue
		}
		if err != nil {
			return err
		}
		earlier, seen := r.listed[name]
		merged := Host{
			Name:          name,
			Addrs:         earlier.Addrs,
			Unknown:       cmp.Or(earlier.Unknown, host.Unknown),
			Keeps:         eitherKeeps(earlier, host),
			NoCertificate: host.NoCertificate && (earlier.NoCertificate || !seen),
			ID:            cmp.Or(earlier.ID, host.ID),
		}
		for _, addr := range host.Addrs {
			if addr.IsValid() {
				merged.Addrs = append(merged.Addrs, addr.Unmap().WithZone(""))
			}
		}
		merged.Addrs = sorted(merged.Addrs)
		if len(merged.Addrs) > maxAddresses {
			merged.Addrs, merged.Keeps = nil, nil
			merged.Unknown = fmt.Sprintf("it has more than %d addresses: remove some", maxAddresses)
		}
		r.listed[name] = merged
	}
	return nil
}

// eitherKeeps returns the Keeps of two hosts that are merged. Most have none, and are then spared the memory of one.
func eitherKeeps(a, b Host) func(netip.Addr) bool {
	if a.Keeps == nil && b.Keeps == nil {
		return nil
	}
	return func(addr netip.Addr) bool { return a.keeps(addr) || b.keeps(addr) }
}

// checkCompleteness decides which of the names that the source does not list may be taken for gone.
func (r *reconciler) checkCompleteness(readErr error) (err error) {
	partial, isPartial := errors.AsType[*PartialError](readErr)
	// A list without one usable name is more likely the wrong file than the end of every host.
	r.complete = (readErr == nil || isPartial) && (len(r.listed) > 0 || r.AllowEmpty)
	if isPartial && partial.Unlisted != "" {
		r.unlisted, err = r.publisher.Name(partial.Unlisted)
	}
	return err
}

// inDoubt reports whether the source may have missed a name, or some of its addresses.
func (r *reconciler) inDoubt(name string) bool {
	return !r.complete || (r.unlisted != "" && dns.IsSubDomain(r.unlisted, name))
}

// isCertain reports whether the round was about a name, and the source would have listed the host if it were there.
func (r *reconciler) isCertain(name string) bool {
	_, inZones := r.publisher.ZoneOf(name)
	return !r.inDoubt(name) && (r.scope[name] || (r.only == nil && inZones))
}

// findScope finds the names that the round is about: the listed ones, and those that are ours from before.
func (r *reconciler) findScope(ctx context.Context) error {
	r.scope = map[string]bool{}
	if r.only != nil {
		for _, text := range r.only {
			name, err := r.fullName(ctx, text)
			if err == nil {
				r.scope[name] = true
			} else if !errors.Is(err, errBadName) {
				return err
			}
		}
		return nil
	}
	for name := range r.listed {
		r.scope[name] = true
	}
	for name := range r.ledger {
		_, err := r.publisher.FindZone(ctx, name)
		if err == nil {
			r.scope[name] = true
		} else if !errors.Is(err, records.ErrNoZone) {
			return err
		}
	}
	all, err := r.transfer(r.publisher.Read(ctx), r.forwardZones())
	for _, rr := range all {
		if m, ok := markerIn(rr); ok && m.owner == r.Owner {
			r.scope[dns.CanonicalName(rr.Header().Name)] = true
		}
	}
	return err
}

// forwardZones returns the key's forward zones, and those of the names in the scope.
func (r *reconciler) forwardZones() map[string]bool {
	zones := map[string]bool{}
	for _, zone := range r.publisher.Zones {
		if !dns.IsSubDomain("in-addr.arpa.", zone) && !dns.IsSubDomain("ip6.arpa.", zone) {
			zones[zone] = true
		}
	}
	for name := range r.scope {
		if zone, ok := r.publisher.ZoneOf(name); ok {
			zones[zone] = true
		}
	}
	return zones
}

// transfer loads zones, as far as the key may.
func (r *reconciler) transfer(d *records.Draft, zones map[string]bool) ([]dns.RR, error) {
	if r.noTransfer {
		return nil, nil
	}
	var all []dns.RR
	for zone := range zones {
		rrs, err := d.Load(zone)
		readsByQuery := fault.Is(err, fault.KindRefused) && r.publisher.Service == nil
		if err != nil && !readsByQuery {
			return nil, err
		}
		r.zoneSizes[zone] = len(rrs)
		all = append(all, rrs...)
	}
	return all, nil
}
