package command

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/tenantzone/tenantzone/coredns-plugin/internal/control"
	"github.com/tenantzone/tenantzone/coredns-plugin/internal/store"
)

func (v *invocation) purge(ctx context.Context) error {
	var c choice
	c.define(v.flags)
	c.defineID(v.flags)
	all := v.flags.Bool("all", false, "every deleted zone")
	dryRun := v.flags.Bool("dry-run", false, "list what would be dropped, and drop nothing")
	if err := v.parse(nil); err != nil {
		return err
	}
	if *all == (len(c) > 0) {
		return misuse{errors.New("say what to drop for good: either -all, or some of -tenant, -zone, -pool and -id")}
	}
	list, err := v.server.Deleted(ctx)
	if err != nil {
		return err
	}
	list = slices.DeleteFunc(list, func(d control.Deleted) bool { return !c.has(d.Info) })
	var chosen []store.Info
	records := 0
	for _, d := range list {
		chosen = append(chosen, d.Info)
		records += d.Records
	}
	if err := c.check(chosen, "the deleted zones whose records are kept: the deleted command lists them"); err != nil {
		return err
	}

	summary := "Would drop %d records of %d deleted zones.\n"
	if !*dryRun {
		summary = "Dropped %d records of %d deleted zones.\n"
		if err := v.server.Purge(ctx, chosen); err != nil {
			return err
		}
	}
	if len(list) > 0 {
		if err := v.printDeleted(list); err != nil {
			return err
		}
	}
	_, err = fmt.Fprintf(v.out, summary, records, len(list))
	return err
}
