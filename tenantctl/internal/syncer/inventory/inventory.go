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
)

// maxHosts bounds the hosts that an inventory lists, counted once for each group.
const maxHosts = 200_000

var errTooMany = fmt.Errorf("the inventory lists more than %d hosts: check its ranges, or split it", maxHosts)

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

type variables map[string]value

// merge copies only the variables that say where a host is.
func (v variables) merge(from variables) {
	for _, name := range []string{hostVariable, oldHostVariable} {
		if given, ok := from[name]; ok {
			v[name] = given
		}
	}
}

// member is a host or a group. Each has variables, and belongs to groups.
type member struct {
	parents   map[*group]bool
	variables variables
}

func newMember() *member { return &member{map[*group]bool{}, variables{}} }

type group struct {
	*member
	name     string
	priority int
	depth    int // It counts the levels below "all". It is 0 until it is measured, and -1 meanwhile.
}

type inventory struct {
	groups map[string]*group
	hosts  map[string]*member
	listed int
}

func (inv *inventory) group(name string) *group {
	if inv.groups[name] == nil {
		inv.groups[name] = &group{member: newMember(), name: name, priority: 1}
	}
	return inv.groups[name]
}

func (g *group) set(given variables) (err error) {
	g.variables.merge(given)
	if priority, ok := given[priorityVariable]; ok {
		g.priority, err = strconv.Atoi(priority.text)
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
		if inv.hosts[name] == nil {
			inv.hosts[name] = newMember()
		}
		if g.name != allGroup && g.name != ungrouped {
			inv.hosts[name].parents[g] = true
		}
		inv.hosts[name].variables.merge(own)
	}
	return nil
}

// measureDepth also finds a group that contains itself.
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
	for parent := range g.parents {
		if err := parent.measureDepth(); err != nil {
			return err
		}
		depth = max(depth, parent.depth+1)
	}
	g.depth = depth
	return nil
}

// resolve gives each host its variables. Its own win over those of its groups. Among the groups, the deeper one wins,
// then the one with the higher priority, and then the later name.
func (inv *inventory) resolve() (map[string]variables, error) {
	all, rest := inv.group(allGroup), inv.group(ungrouped)
	for _, name := range slices.Sorted(maps.Keys(inv.groups)) {
		if err := inv.groups[name].measureDepth(); err != nil {
			return nil, err
		}
	}
	byPrecedence := func(a, b *group) int {
		return cmp.Or(cmp.Compare(a.depth, b.depth), cmp.Compare(a.priority, b.priority), cmp.Compare(a.name, b.name))
	}
	resolved := map[string]variables{}
	for name, host := range inv.hosts {
		if len(host.parents) == 0 {
			host.parents[rest] = true
		}
		groups := map[*group]bool{all: true}
		host.collectAncestors(groups)
		resolved[name] = variables{}
		for _, g := range slices.SortedFunc(maps.Keys(groups), byPrecedence) {
			resolved[name].merge(g.variables)
		}
		resolved[name].merge(host.variables)
	}
	return resolved, nil
}

func (m *member) collectAncestors(into map[*group]bool) {
	for parent := range m.parents {
		if !into[parent] {
			into[parent] = true
			parent.collectAncestors(into)
		}
	}
}
