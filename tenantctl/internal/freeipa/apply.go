package freeipa

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/miekg/dns"

	"github.com/tenantzone/tenantzone/internal/backend"
	"github.com/tenantzone/tenantzone/internal/fault"
	"github.com/tenantzone/tenantzone/internal/rdata"
)

// Apply implements backend.Backend. It sends each command by itself. FreeIPA's batch goes on after an error, so it could remove a
// marker after failing to remove the records that the marker owns.
func (b *Backend) Apply(ctx context.Context, zone string, groups []backend.Group) (int, error) {
	entries := b.listed[zone]
	if entries == nil {
		return 0, fmt.Errorf("the zone %s was not listed before a change", zone)
	}
	for done, group := range groups {
		// A group that has to be refused is not begun.
		var changes []*change
		for _, sets := range byName(group.Sets) {
			c, err := newChange(zone, entries[sets[0].Name], sets)
			if err != nil {
				return done, err
			}
			changes = append(changes, c)
		}
		for _, c := range changes {
			if err := b.write(ctx, c); err != nil {
				return done, err
			}
			entries[c.name] = c.after
		}
	}
	return len(groups), nil
}

func (b *Backend) write(ctx context.Context, c *change) error {
	for _, command := range c.commands() {
		_, err := b.client.call(ctx, command)
		refusal, _ := errors.AsType[*commandError](err)
		switch {
		case err == nil, refusal != nil && refusal.Code == codeEmptyModlist: // The entry is already as it should be.
		case refusal != nil && command.method != "dnsrecord_add" && refusal.isGone():
			return fmt.Errorf("%w: %s: %w", backend.ErrChanged, c.name, err)
		default:
			return fmt.Errorf("changing %s: %w", c.name, err)
		}
	}
	return nil
}

// byName gathers the sets of each name. Markers are TXT records, whose gains come first in a group and whose losses last.
// To keep that order, a name takes the place of its first set of another type, if it has one.
func byName(sets []backend.Set) [][]backend.Set {
	named, place := map[string][]backend.Set{}, map[string]int{}
	for i, set := range sets {
		earlier, seen := place[set.Name]
		if !seen || sets[earlier].Type == dns.TypeTXT {
			place[set.Name] = i
		}
		named[set.Name] = append(named[set.Name], set)
	}
	return slices.SortedFunc(maps.Values(named), func(a, b []backend.Set) int { return place[a[0].Name] - place[b[0].Name] })
}

// change is what happens to one name.
type change struct {
	zone, name string
	// delegation is of the NS and DS records, and others of all the rest.
	delegation, others difference
	setsTTL            bool
	after              *entry
}

// difference has the values to add and to remove, by attribute.
type difference struct{ gains, losses map[string][]string }

func newDifference() difference { return difference{map[string][]string{}, map[string][]string{}} }

// newChange plans the change of sets that have one name. before is nil if FreeIPA has no entry for it.
func newChange(zone string, before *entry, sets []backend.Set) (*change, error) {
	c := &change{zone: zone, name: sets[0].Name, delegation: newDifference(), others: newDifference()}
	if before == nil {
		before = newEntry(0)
	}
	c.after = &entry{ttl: before.ttl, sets: maps.Clone(before.sets), foreign: before.foreign}
	for _, set := range sets {
		if err := c.include(set); err != nil {
			return nil, fault.Usage("%s %s: %w", set.Name, dns.Type(set.Type), err)
		}
	}
	c.setsTTL = c.after.ttl != before.ttl || len(before.sets)+len(before.foreign) == 0

	hasForeign := len(before.foreign) > 0
	switch {
	case before.locked != "":
		return nil, fault.Refused("%s is %s, and is left alone: use another name", c.name, before.locked)
	case hasForeign && c.setsTTL:
		return nil, fault.Refused("%s has a set that is left alone, and in FreeIPA a name has one TTL: use its TTL of %d",
			c.name, before.ttl)
	case c.wouldLoseUnknown(before):
		return nil, fault.Refused("%s has records of a type that FreeIPA's API does not have, which FreeIPA would delete with the "+
			"name's last other record: remove them from the directory first, or keep a record there", c.name)
	}
	return c, nil
}

// wouldLoseUnknown reports whether FreeIPA would take the entry for empty at some step, and delete it with its UnknownRecord.
func (c *change) wouldLoseUnknown(before *entry) bool {
	if c.name == c.zone || !slices.Contains(slices.Collect(maps.Values(before.foreign)), whatUnknown) {
		return false
	}
	for rrtype := range before.sets {
		if c.after.sets[rrtype] != nil {
			return false
		}
	}
	inSteps := len(before.sets) > 0 && len(c.commands()) > 1
	return len(c.after.sets) == 0 || inSteps
}

func (c *change) include(set backend.Set) error {
	was, err := valuesOf(set.Was)
	if err != nil {
		return err
	}
	now, err := valuesOf(set.Now)
	if err != nil {
		return err
	}
	if len(now) > 0 {
		c.after.ttl = set.Now[0].Header().Ttl
	}
	diff, attribute := c.others, attributeOf(set.Type)
	if set.Type == dns.TypeNS || set.Type == dns.TypeDS {
		diff = c.delegation
	}

	var kept []value
	for _, v := range c.after.sets[set.Type] {
		if hasData(was, set.Type, v.data) && !hasData(now, set.Type, v.data) {
			diff.losses[attribute] = append(diff.losses[attribute], v.stored)
		} else {
			kept = append(kept, v)
		}
	}
	for _, v := range now {
		if !hasData(kept, set.Type, v.data) {
			diff.gains[attribute] = append(diff.gains[attribute], v.stored)
			kept = append(kept, v)
		}
	}
	c.after.sets[set.Type] = kept
	if kept == nil {
		delete(c.after.sets, set.Type)
	}
	return nil
}

func valuesOf(rrs []dns.RR) ([]value, error) {
	var values []value
	for _, rr := range rrs {
		data, err := wireData(rr)
		if err != nil {
			return nil, err
		}
		values = append(values, value{stored: rdata.Text(rr.Header().Rrtype, data), data: data})
	}
	return values, nil
}

// commands is one command, and so one LDAP operation, unless a delegation changes. Each names the values that come and go,
// and never a whole set, so that what someone else has added since the listing stays.
func (c *change) commands() []command {
	// FreeIPA wants each name server of a set to resolve, which one that is being set up does not. Only dnsrecord_add can be
	// forced, and dnsrecord_del does not look.
	var delegation []command
	if len(c.delegation.gains) > 0 {
		delegation = append(delegation, c.add(c.delegation.gains))
	}
	if len(c.delegation.losses) > 0 {
		delegation = append(delegation, c.command("dnsrecord_del", c.delegation.losses))
	}

	var others []command
	switch {
	case len(c.others.losses) > 0:
		others = append(others, c.modify())
	case len(c.others.gains) > 0:
		others = append(others, c.add(c.others.gains))
	case c.setsTTL && len(c.delegation.gains) == 0:
		others = append(others, c.modify())
	}

	// Few types may stand beside NS records, so they leave before those come, and come after those have left.
	if len(c.delegation.gains) > 0 {
		return append(others, delegation...)
	}
	return append(delegation, others...)
}

// add makes the entry, or adds to the one that is there.
func (c *change) add(gains map[string][]string) command {
	add := c.command("dnsrecord_add", gains)
	add.options["force"] = true
	add.options["dnsttl"] = c.after.ttl
	return add
}

// modify fails if a value that is to go is not there. FreeIPA deletes the entry with its last record.
func (c *change) modify() command {
	modify := c.command("dnsrecord_mod", nil)
	for option, values := range map[string]map[string][]string{"addattr": c.others.gains, "delattr": c.others.losses} {
		var pairs []string
		for _, attribute := range slices.Sorted(maps.Keys(values)) {
			for _, stored := range values[attribute] {
				pairs = append(pairs, attribute+"="+stored)
			}
		}
		if pairs != nil {
			modify.options[option] = pairs
		}
	}
	if c.setsTTL {
		modify.options["dnsttl"] = c.after.ttl
	}
	return modify
}

func (c *change) command(method string, values map[string][]string) command {
	label := "@"
	if c.name != c.zone {
		label = strings.TrimSuffix(c.name, "."+strings.TrimPrefix(c.zone, "."))
	}
	options := map[string]any{}
	for attribute, stored := range values {
		options[attribute] = stored
	}
	return command{method: method, args: []string{c.zone, label}, options: options, writes: true}
}
