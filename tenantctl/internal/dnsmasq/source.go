package dnsmasq

import (
	"context"

	"github.com/tenantzone/tenantzone/tenantctl/internal/fault"
	"github.com/tenantzone/tenantzone/tenantctl/internal/reconcile"
	"github.com/tenantzone/tenantzone/tenantctl/internal/statefile"
)

const maxLeaseFile = 16 << 20

// Source reads the table that the script keeps.
type Source struct {
	// Path is the table's file.
	Path string
	// LeaseFiles, if there are any, correct the table first.
	LeaseFiles []string
	DryRun     bool
}

// Change alters the table, and keeps the result unless this is a dry run.
func (s Source) Change(ctx context.Context, change func(*Table) error) (Table, error) {
	if !s.DryRun {
		return statefile.Update(ctx, s.Path, change)
	}
	table, err := statefile.Load[Table](s.Path)
	if err == nil {
		err = change(&table)
	}
	return table, err
}

// Read holds the table's lock while it reads the files, so that it undoes no event.
func (s Source) Read(ctx context.Context) ([]reconcile.Host, error) {
	table, err := s.Change(ctx, func(t *Table) error {
		var all []Event
		for _, path := range s.LeaseFiles {
			text, err := reconcile.ReadFile(ctx, path, maxLeaseFile)
			if err != nil {
				return err
			}
			events, err := ParseLeases(text)
			if err != nil {
				return fault.Usage("%s: %w", path, err)
			}
			all = append(all, events...)
		}
		if len(s.LeaseFiles) > 0 {
			t.Replace(all)
		}
		return nil
	})
	if err != nil {
		return nil, err
	}
	hosts, _ := table.Hosts()
	return hosts, nil
}
