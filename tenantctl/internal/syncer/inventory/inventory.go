// Package inventory reads the hosts of an Ansible inventory and their addresses, as Ansible itself would resolve them.
// Libraries read YAML, JSON and shell words. What is here is Ansible's own: groups, precedence, ranges and its INI sections.
package inventory

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"

	"github.com/tenantzone/tenantzone/tenantctl/internal/syncer"
)

// maxHosts bounds the hosts that an inventory lists, counted once for each group.
const maxHosts = syncer.MaxHosts

// maxGroups allows a group for each host, beside all and ungrouped, and leaves room for those that hold others.
const maxGroups = 250_000

var (
	errTooMany       = fmt.Errorf("the inventory lists more than %d hosts: check its ranges, or split it", maxHosts)
	errTooManyGroups = fmt.Errorf("the inventory has more than %d groups: split it", maxGroups)
)

const (
	hostVariable     = "ansible_host"
	oldHostVariable  = "ansible_ssh_host"
	priorityVariable = "ansible_group_priority"
	allGroup         = "all"
	ungrouped        = "ungrouped"
)

// value is a variable's text, or else what it is instead of text.
type value struct{ text, notText string }

var (
	encrypted  = value{notText: "encrypted"}
	collection = value{notText: "a list or a mapping"}
)

// variables are those that matter here, of all that a host or a group may have. Each is nil unless it is given.
type variables struct{ host, oldHost, priority *value }

func (v *variables) set(name string, given value) {
	switch name {
	case hostVariable:
		v.host = new(given)
	case oldHostVariable:
		v.oldHost = new(given)
	case priorityVariable:
		v.priority = new(given)
	}
}

// merge copies only the variables that say where a host is.
func (v *variables) merge(from variables) {
	v.host = cmp.Or(from.host, v.host)
	v.oldHost = cmp.Or(from.oldHost, v.oldHost)
}

// member is a host or a group. Each has variables, and belongs to groups.
type member struct {
	parents   []*group // One may be there several times.
	variables variables
}

type group struct {
	member
	name     string
	priority int
	depth    int // It counts the levels below "all". It is 0 until it is measured, and -1 meanwhile.
	// winners is set along with depth.
	winners winners
}

// winners has, for each variable, the group whose value counts among some groups and all their ancestors.
type winners struct{ host, oldHost *group }

func (w winners) with(other winners) winners {
	return winners{stronger(w.host, other.host), stronger(w.oldHost, other.oldHost)}
}

// stronger returns the deeper group, then the one with the higher priority, and then the later name. Either may be nil.
func stronger(a, b *group) *group {
	if a == nil || b == nil {
		return cmp.Or(a, b)
	}
	if cmp.Or(cmp.Compare(a.depth, b.depth), cmp.Compare(a.priority, b.priority), cmp.Compare(a.name, b.name)) > 0 {
		return a
	}
	return b
}

// own is the winners among the group alone.
func (g *group) own() (w winners) {
	if g.variables.host != nil {
		w.host = g
	}
	if g.variables.oldHost != nil {
		w.oldHost = g
	}
	return w
}

func (w winners) variables() (v variables) {
	if w.host != nil {
		v.host = w.host.variables.host
	}
	if w.oldHost != nil {
		v.oldHost = w.oldHost.variables.oldHost
	}
	return v
}

type inventory struct {
	groups map[string]*group
	hosts  map[string]*member
	listed int
	// all and rest are the two groups that every inventory has.
	all, rest *group
}

func newInventory() *inventory {
	all, rest := &group{name: allGroup, priority: 1}, &group{name: ungrouped, priority: 1}
	return &inventory{groups: map[string]*group{allGroup: all, ungrouped: rest}, hosts: map[string]*member{}, all: all, rest: rest}
}

// group returns the group of a name, which it makes if need be. With a parent, it also makes it a child of that one.
func (inv *inventory) group(name string, parent *group) (*group, error) {
	g := inv.groups[name]
	if g == nil {
		if len(inv.groups) == maxGroups {
			return nil, errTooManyGroups
		}
		g = &group{name: name, priority: 1}
		inv.groups[name] = g
	}
	if parent != nil {
		g.parents = append(g.parents, parent)
	}
	return g, nil
}

func (g *group) set(given variables) (err error) {
	g.variables.merge(given)
	if given.priority != nil {
		g.priority, err = strconv.Atoi(given.priority.text)
	}
	if err != nil {
		return fmt.Errorf("%s of group %q must be a whole number", priorityVariable, g.name)
	}
	return nil
}

// addPattern puts the hosts of a pattern into a group.
func (inv *inventory) addPattern(pattern string, g *group, own variables) error {
	names, err := expand(pattern)
	if err != nil {
		return err
	}
	return inv.addHosts(g, own, names...)
}

func (inv *inventory) addHosts(g *group, own variables, names ...string) error {
	inv.listed += len(names)
	if inv.listed > maxHosts {
		return errTooMany
	}
	for _, name := range names {
		host := inv.hosts[name]
		if host == nil {
			host = &member{}
			inv.hosts[name] = host
		}
		if g != inv.all && g != inv.rest {
			host.parents = append(host.parents, g)
		}
		host.variables.merge(own)
	}
	if len(inv.hosts) > maxHosts {
		return errTooMany
	}
	return nil
}

// measureDepth also finds the group's winners, and a group that contains itself.
func (g *group) measureDepth() error {
	switch {
	case g.depth < 0:
		return fmt.Errorf("group %q is among its own children: remove it from one of them", g.name)
	case g.name == allGroup && len(g.parents) > 0:
		return errors.New(`group "all" holds every other group: remove it from the children that name it`)
	case g.depth > 0 || g.name == allGroup:
		return nil
	}
	g.depth = -1
	depth := 1
	for _, parent := range g.parents {
		if err := parent.measureDepth(); err != nil {
			return err
		}
		depth = max(depth, parent.depth+1)
		g.winners = g.winners.with(parent.winners)
	}
	g.depth = depth
	g.winners = g.winners.with(g.own())
	return nil
}

// resolve gives each host its variables. Its own win over those of its groups.
func (inv *inventory) resolve() (map[string]variables, error) {
	for _, name := range slices.Sorted(maps.Keys(inv.groups)) {
		if err := inv.groups[name].measureDepth(); err != nil {
			return nil, err
		}
	}
	resolved := make(map[string]variables, len(inv.hosts))
	for name, host := range inv.hosts {
		if len(host.parents) == 0 {
			host.parents = []*group{inv.rest}
		}
		found := inv.all.own()
		for _, parent := range host.parents {
			found = found.with(parent.winners)
		}
		given := found.variables()
		given.merge(host.variables)
		resolved[name] = given
	}
	return resolved, nil
}
