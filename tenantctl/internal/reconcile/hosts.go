package reconcile

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/netip"
	"regexp"
	"strings"

	"github.com/miekg/dns"

	"github.com/tenantzone/tenantzone/tenantctl/internal/fault"
	"github.com/tenantzone/tenantzone/tenantctl/internal/records"
)

// maxAddresses keeps a name's changes, with their guards, within one update.
const maxAddresses = 64

var hostName = regexp.MustCompile(`^([a-z0-9]([a-z0-9-]*[a-z0-9])?\.)+$`)

// errUnfit marks a name that is left out, while the rest goes on.
var errUnfit = errors.New("no host can have this name")

// fullName places a source's name in a zone.
func (r *round) fullName(ctx context.Context, text string) (string, error) {
	if r.Under != "" {
		parent, err := r.Publisher.Name(r.Under)
		if err != nil {
			return "", err
		}
		text += "." + parent
	}
	name, err := r.Publisher.Name(text)
	if err != nil && len(r.Publisher.Zones) == 0 && !strings.Contains(text, ".") {
		return "", err
	} else if err != nil {
		return "", fmt.Errorf("%w: %w", errUnfit, err)
	}
	zone, err := r.Publisher.FindZone(ctx, name)
	switch {
	case errors.Is(err, records.ErrNoZone):
		return "", fmt.Errorf("%w: %w", errUnfit, err)
	case err != nil:
		return "", err
	case name == zone:
		return "", fmt.Errorf("%w: it is a zone's own", errUnfit)
	case !hostName.MatchString(name):
		return "", fmt.Errorf("%w: use only letters, digits and inner hyphens", errUnfit)
	}
	return name, nil
}

// gather merges the source's hosts by their full names.
func (r *round) gather(ctx context.Context, hosts []Host) error {
	for _, h := range hosts {
		name, err := r.fullName(ctx, h.Name)
		if errors.Is(err, errUnfit) {
			r.Skipped = append(r.Skipped, Note{h.Name, err.Error()})
			continue
		} else if err != nil {
			return err
		}
		earlier, seen := r.Listed[name]
		merged := earlier
		merged.Keeps = func(addr netip.Addr) bool { return earlier.keeps(addr) || h.keeps(addr) }
		merged.Name, merged.ID = name, cmp.Or(merged.ID, h.ID)
		merged.Unknown = cmp.Or(merged.Unknown, h.Unknown)
		merged.NoCertificate = h.NoCertificate && (merged.NoCertificate || !seen)
		for _, addr := range h.Addrs {
			if addr.IsValid() {
				merged.Addrs = append(merged.Addrs, addr.Unmap().WithZone(""))
			}
		}
		if merged.Addrs = sorted(merged.Addrs); len(merged.Addrs) > maxAddresses {
			merged.Addrs, merged.Unknown = nil, fmt.Sprintf("it has more than %d addresses: remove some", maxAddresses)
			merged.Keeps = nil
		}
		r.Listed[name] = merged
	}
	return nil
}

// judge settles which of the names that the source does not list are gone. unread is the error that came with the list.
func (r *round) judge(unread error) error {
	partial, isPartial := errors.AsType[*PartialError](unread)
	// A list without one usable name is more likely the wrong file than the end of every host.
	r.complete = (unread == nil || isPartial) && (len(r.Listed) > 0 || r.MayBeEmpty)
	if !isPartial || partial.Unlisted == "" {
		return nil
	}
	var err error
	r.unlisted, err = r.Publisher.Name(partial.Unlisted)
	return err
}

// inDoubt reports that the source may have missed a name, or some of its addresses.
func (r *round) inDoubt(name string) bool {
	return !r.complete || (r.unlisted != "" && dns.IsSubDomain(r.unlisted, name))
}

// scope returns the names that the round is about: the listed ones, and those that are ours from before.
func (r *round) scope(ctx context.Context) (map[string]bool, error) {
	names := map[string]bool{}
	if r.Only != nil {
		for _, text := range r.Only {
			if name, err := r.fullName(ctx, text); err == nil {
				names[name] = true
			} else if !errors.Is(err, errUnfit) {
				return nil, err
			}
		}
		return names, nil
	}
	for name := range r.Listed {
		names[name] = true
	}
	for name := range r.ledger {
		if _, err := r.Publisher.FindZone(ctx, name); err == nil {
			names[name] = true
		} else if !errors.Is(err, records.ErrNoZone) {
			return nil, err
		}
	}
	_, err := r.Publisher.Edit(ctx, true, func(d *records.Draft) error {
		all, err := r.transfer(d, names)
		for _, rr := range all {
			if m, ok := markerIn(rr); ok && m.owner == r.Owner {
				names[dns.CanonicalName(rr.Header().Name)] = true
			}
		}
		return err
	})
	return names, err
}

// transfer loads the key's forward zones and those of the names, as far as the key may.
func (r *round) transfer(d *records.Draft, names map[string]bool) (all []dns.RR, err error) {
	zones := map[string]bool{}
	for _, zone := range r.Publisher.Zones {
		if !dns.IsSubDomain("in-addr.arpa.", zone) && !dns.IsSubDomain("ip6.arpa.", zone) {
			zones[zone] = true
		}
	}
	for name := range names {
		if zone, ok := r.Publisher.ZoneOf(name); ok {
			zones[zone] = true
		}
	}
	for zone := range zones {
		if r.NoTransfer {
			break
		}
		rrs, err := d.Load(zone)
		if err != nil && !errors.Is(err, records.ErrNoTransfer) && !fault.Is(err, fault.KindRefused) {
			return nil, err
		}
		all = append(all, rrs...)
	}
	return all, nil
}
