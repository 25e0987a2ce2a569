package command

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"text/tabwriter"

	"github.com/tenantzone/tenantzone/coredns-plugin/internal/control"
	"github.com/tenantzone/tenantzone/coredns-plugin/internal/restore"
	"github.com/tenantzone/tenantzone/coredns-plugin/internal/store"
)

func (v *invocation) deleted(ctx context.Context) error {
	var c choice
	c.define(v.flags)
	if err := v.parse(nil); err != nil {
		return err
	}
	list, err := v.server.Deleted(ctx)
	if err != nil {
		return err
	}
	return v.printDeleted(slices.DeleteFunc(list, func(d control.Deleted) bool { return !c.has(d.Info) }))
}

func (v *invocation) printDeleted(list []control.Deleted) error {
	table := tabwriter.NewWriter(v.out, 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, "TENANT\tPOOL\tZONE\tRECORDS\tDELETED\tKEPT UNTIL\tID")
	for _, d := range list {
		fmt.Fprintf(table, "%s\t%s\t%s\t%d\t%s\t%s\t%d\n", strings.TrimSuffix(firstLabel(d.Tenant).String(), "."),
			d.Pool, d.Name, d.Records, stamp(d.DeletedAt), stamp(restore.KeptUntil(d.Info)), d.ID)
	}
	return table.Flush()
}

func (v *invocation) undelete(ctx context.Context) error {
	var c choice
	o := restore.Options{Merge: true, Adopt: true}
	c.define(v.flags)
	c.defineID(v.flags)
	v.defineOptions(&o)
	if err := v.parse(nil); err != nil {
		return err
	}
	if !slices.ContainsFunc(c, func(t term) bool { return t.flag != "pool" }) {
		return misuse{errors.New("say what to bring back, with -tenant, -zone or -id")}
	}
	list, err := v.server.Deleted(ctx)
	if err != nil {
		return err
	}
	var matching, chosen []store.Info
	for _, d := range list {
		if !c.has(d.Info) {
			continue
		}
		matching = append(matching, d.Info)
		if d.Records == 0 {
			continue
		}
		// Each life may have been another tenant's, so none is taken on a guess.
		if slices.ContainsFunc(chosen, func(other store.Info) bool { return other.Pool == d.Pool && other.Name == d.Name }) {
			return fmt.Errorf("%s was deleted more than once: choose with -id, from what the deleted command lists", d.Name)
		}
		chosen = append(chosen, d.Info)
	}
	if err := c.check(matching, "the deleted zones, whose records are kept for 7 days: the deleted command lists them"); err != nil {
		return err
	}
	outcomes, err := v.server.Undelete(ctx, chosen, o)
	if err != nil {
		return err
	}
	return v.report(outcomes, o.DryRun)
}
