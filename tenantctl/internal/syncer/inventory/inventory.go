// Package inventory reads the hosts of an Ansible inventory and their
// addresses, as Ansible itself would resolve them.
package inventory

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
)

// MaxHosts bounds the hosts that an inventory lists, counted once for each group.
const MaxHosts = 200_000

var errTooMany = fmt.Errorf("the inventory lists more than %d hosts: check its ranges, or split it", MaxHosts)

const (
	hostVariable     = "ansible_host"
	oldHostVariable  = "ansible_ssh_host"
	priorityVariable = "ansible_group_priority"
	everything       = "all"
	ungrouped        = "ungrouped"
)

// value is a variable's text, or what stands in the place of one.
type value struct {
	text   string
	opaque string // such as "encrypted"
}

// variables holds only those that say where a host is.
type variables map[string]value

func (v variables) set(name string, to value) {
	if name == hostVariable || name == oldHostVariable {
		v[name] = to
	}
}

type group struct {
	name      string
	parents   map[*group]bool
	variables variables
	priority  int
	depth     int // below "all"; 0 until measured, and -1 meanwhile
}

type host struct {
	groups    map[*group]bool
	variables variables
}

type inventory struct {
	groups map[string]*group
	hosts  map[string]*host
	listed int
}

func newInventory() *inventory {
	return &inventory{groups: map[string]*group{}, hosts: map[string]*host{}}
}

func (inv *inventory) group(name string) *group {
	if inv.groups[name] == nil {
		inv.groups[name] = &group{name: name, parents: map[*group]bool{}, variables: variables{}, priority: 1}
	}
	return inv.groups[name]
}

func (g *group) set(name string, to value) error {
	if name != priorityVariable {
		g.variables.set(name, to)
		return nil
	}
	priority, err := strconv.Atoi(to.text)
	if err != nil {
		return fmt.Errorf("%s of group %q must be a whole number", priorityVariable, g.name)
	}
	g.priority = priority
	return nil
}

// add puts the hosts of a pattern into a group.
func (inv *inventory) add(pattern string, g *group, own variables) error {
	names, err := expand(pattern)
	if err != nil {
		return err
	}
	for _, name := range names {
		if err := inv.addHost(name, g, own); err != nil {
			return err
		}
	}
	return nil
}

func (inv *inventory) addHost(name string, g *group, own variables) error {
	if inv.listed++; inv.listed > MaxHosts {
		return errTooMany
	}
	if inv.hosts[name] == nil {
		inv.hosts[name] = &host{groups: map[*group]bool{}, variables: variables{}}
	}
	if g.name != everything && g.name != ungrouped {
		inv.hosts[name].groups[g] = true
	}
	maps.Copy(inv.hosts[name].variables, own)
	return nil
}

func (g *group) measure() error {
	switch {
	case g.depth < 0:
		return fmt.Errorf("group %q is among its own children: remove it from one of them", g.name)
	case g.name == everything && len(g.parents) > 0:
		return errors.New(`group "all" holds every other group: remove it from the children that name it`)
	case g.depth > 0 || g.name == everything:
		return nil
	}
	g.depth = -1
	depth := 1
	for parent := range g.parents {
		if err := parent.measure(); err != nil {
			return err
		}
		depth = max(depth, parent.depth+1)
	}
	g.depth = depth
	return nil
}

// resolve gives each host its variables: a child group's win over its
// parent's, then the higher priority, then the later name, and the host's own last.
func (inv *inventory) resolve() (map[string]variables, error) {
	all, rest := inv.group(everything), inv.group(ungrouped)
	for _, name := range slices.Sorted(maps.Keys(inv.groups)) {
		if err := inv.groups[name].measure(); err != nil {
			return nil, err
		}
	}
	resolved := map[string]variables{}
	for name, h := range inv.hosts {
		groups := map[*group]bool{all: true}
		if len(h.groups) == 0 {
			rest.collect(groups)
		}
		for g := range h.groups {
			g.collect(groups)
		}
		merged := variables{}
		for _, g := range slices.SortedFunc(maps.Keys(groups), byPrecedence) {
			maps.Copy(merged, g.variables)
		}
		maps.Copy(merged, h.variables)
		resolved[name] = merged
	}
	return resolved, nil
}

func (g *group) collect(into map[*group]bool) {
	if into[g] {
		return
	}
	into[g] = true
	for parent := range g.parents {
		parent.collect(into)
	}
}

func byPrecedence(a, b *group) int {
	return cmp.Or(cmp.Compare(a.depth, b.depth), cmp.Compare(a.priority, b.priority), cmp.Compare(a.name, b.name))
}
