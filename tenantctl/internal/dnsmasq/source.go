package dnsmasq

import (
	"context"
	"slices"
	"strings"
	"time"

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
	// AllowEmpty takes a lease file at its word even if it seems to be cut short.
	AllowEmpty bool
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
	var cutShort []string
	spared := 0
	table, err := s.Change(ctx, func(t *Table) error {
		var all []Event
		for _, path := range s.LeaseFiles {
			events, whole, err := readLeases(ctx, path)
			if err != nil {
				return err
			}
			if !whole && len(events) > 0 {
				t.completeDUID(&events[len(events)-1].Lease)
			}
			if !whole && !s.AllowEmpty {
				cutShort = append(cutShort, path)
			}
			all = append(all, events...)
		}
		if len(s.LeaseFiles) > 0 {
			spared = t.Replace(all, func(l Lease) bool { return l.mayBeLostFrom(cutShort) })
		}
		return nil
	})
	if err != nil {
		return nil, err
	}
	hosts, _ := table.Hosts()
	if spared > 0 {
		return hosts, &reconcile.PartialError{Err: fault.Attention(
			"%s is empty or ends in mid-line, as on a full disk, so %d leases that it lacks keep their names until they expire: "+
				"give --allow-empty if they are gone", strings.Join(cutShort, " or "), spared)}
	}
	return hosts, nil
}

// readLeases also reports whether the file is known to be whole. dnsmasq empties it before each write, and ends every line.
func readLeases(ctx context.Context, path string) (events []Event, whole bool, err error) {
	text, err := reconcile.ReadFile(ctx, path, maxLeaseFile)
	if err != nil {
		return nil, false, err
	}
	events, err = ParseLeases(text)
	if err != nil {
		return nil, false, fault.Usage("%s: %w", path, err)
	}
	for i := range events {
		events[i].Lease.File = path
	}
	return events, strings.HasSuffix(text, "\n"), nil
}

// completeDUID is for a line that may be cut in its last field. An IPv6 lease with half a DUID would seem a new guest's.
func (t *Table) completeDUID(cut *Lease) {
	for _, known := range t.Leases {
		if known.Addr == cut.Addr && cut.Addr.Is6() && strings.HasPrefix(known.DUID, cut.DUID) {
			cut.DUID = known.DUID
		}
	}
}

// mayBeLostFrom reports that a lease could still be running, and belong in one of the files.
func (l Lease) mayBeLostFrom(files []string) bool {
	expired := l.Expires != 0 && l.Expires <= time.Now().Unix()
	return !expired && len(files) > 0 && (l.File == "" || slices.Contains(files, l.File))
}
