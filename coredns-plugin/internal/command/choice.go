package command

import (
	"errors"
	"flag"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/tenantzone/tenantzone/coredns-plugin/internal/store"
	"github.com/tenantzone/tenantzone/internal/dnsname"
)

// choice is the flags that pick zones. A zone must match one value of each flag that is given.
type choice []term

type term struct {
	flag, text string
	matches    func(store.Info) bool
}

func (c *choice) define(flags *flag.FlagSet) {
	c.add(flags, "pool", "only this `pool`", func(text string) (func(store.Info) bool, error) {
		return func(info store.Info) bool { return strings.EqualFold(info.Pool, text) }, nil
	})
	c.add(flags, "zone", "only this `zone`", func(text string) (func(store.Info) bool, error) {
		name, err := dnsname.Parse(text)
		return func(info store.Info) bool { return info.Name == name }, err
	})
	c.add(flags, "tenant", "only the zones of this `tenant`", func(text string) (func(store.Info) bool, error) {
		name, err := dnsname.Parse(text)
		return func(info store.Info) bool { return info.Tenant == name || firstLabel(info.Tenant) == name }, err
	})
}

func (c *choice) defineID(flags *flag.FlagSet) {
	c.add(flags, "id", "only the deleted zone with this `ID`", func(text string) (func(store.Info) bool, error) {
		id, err := strconv.ParseUint(text, 10, 64)
		if err != nil {
			return nil, errors.New("give an ID that the deleted command lists")
		}
		return func(info store.Info) bool { return info.ID == store.ID(id) }, nil
	})
}

func (c *choice) add(flags *flag.FlagSet, name, help string, parse func(string) (func(store.Info) bool, error)) {
	flags.Func(name, help+"; can be repeated", func(text string) error {
		matches, err := parse(text)
		*c = append(*c, term{name, text, matches})
		return err
	})
}

// firstLabel of a tenant's own zone is the tenant's name.
func firstLabel(name dnsname.Name) dnsname.Name { return name[len(name.Parent()):] }

func (c choice) has(info store.Info) bool {
	for _, t := range c {
		if !slices.ContainsFunc(c, func(other term) bool { return other.flag == t.flag && other.matches(info) }) {
			return false
		}
	}
	return true
}

// check refuses a value that picked none of the chosen zones, since it is likely mistyped.
func (c choice) check(chosen []store.Info, among string) error {
	for _, t := range c {
		if !slices.ContainsFunc(chosen, t.matches) {
			return fmt.Errorf("-%s %q picks none of %s", t.flag, t.text, among)
		}
	}
	return nil
}
