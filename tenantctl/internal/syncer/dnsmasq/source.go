package dnsmasq

import (
	"context"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/tenantzone/tenantzone/internal/fault"
	"github.com/tenantzone/tenantzone/internal/statefile"
	"github.com/tenantzone/tenantzone/tenantctl/internal/session"
	"github.com/tenantzone/tenantzone/tenantctl/internal/syncer"
	"github.com/tenantzone/tenantzone/tenantctl/internal/syncer/file"
)

const maxLeaseFile = 16 << 20

// Source is the table of leases that the Hook keeps in the state directory.
type Source struct {
	info      syncer.Info
	owner     string
	tablePath string
	// leaseFiles, if there are any, correct the table before it is read.
	leaseFiles []string
	// allowEmpty believes a lease file even if it seems to be cut short.
	allowEmpty bool
	dryRun     bool
	// unsaved has the events of a dry run, which are not in the table's file.
	unsaved []Event
}

// NewSource returns the table of the owner that a Syncer with these options has. It reads nothing yet.
func NewSource(s *session.Session, options syncer.Options, leaseFiles []string) (*Source, error) {
	if slices.ContainsFunc(leaseFiles, file.IsPipe) {
		return nil, fault.Usage("give the lease file's path, not a pipe")
	}
	info := syncer.Info{Kind: "dnsmasq", Place: strings.ToLower(options.Subdomain), MayBeEmpty: true}
	owner, err := syncer.Owner(s.Settings, info, options.Owner)
	if err != nil {
		return nil, err
	}
	return &Source{
		info:       info,
		owner:      owner,
		tablePath:  filepath.Join(s.Settings.StateOf("dnsmasq"), owner+".json"),
		leaseFiles: leaseFiles,
		allowEmpty: options.AllowEmpty,
		dryRun:     s.DryRun,
	}, nil
}

// Info names the subdomain, and no lease file, so that the script and sync dnsmasq have the same default owner.
func (s *Source) Info() syncer.Info { return s.info }

// update changes the table, and saves the result unless this is a dry run.
func (s *Source) update(ctx context.Context, change func(*Table) error) (Table, error) {
	if !s.dryRun {
		return statefile.Update(ctx, s.tablePath, change)
	}
	table, err := statefile.Load[Table](s.tablePath)
	if err != nil {
		return table, err
	}
	for _, event := range s.unsaved {
		table.Apply(event)
	}
	err = change(&table)
	return table, err
}

// add puts an event into the table.
func (s *Source) add(ctx context.Context, event Event) (Table, error) {
	table, err := s.update(ctx, func(t *Table) error {
		t.Apply(event)
		return nil
	})
	if s.dryRun {
		s.unsaved = append(s.unsaved, event)
	}
	return table, err
}

// Read holds the table's lock while it reads the files, so that it undoes no event.
func (s *Source) Read(ctx context.Context) ([]syncer.Host, error) {
	var cutShort []string
	spared := 0
	table, err := s.update(ctx, func(t *Table) error {
		var all []Event
		for _, path := range s.leaseFiles {
			events, whole, err := readLeases(ctx, path)
			if err != nil {
				return err
			}
			if !whole && len(events) > 0 {
				t.completeDUID(&events[len(events)-1].Lease)
			}
			if !whole && !s.allowEmpty {
				cutShort = append(cutShort, path)
			}
			all = append(all, events...)
			if len(all) > syncer.MaxHosts {
				return fault.Usage("%s: %w", strings.Join(s.leaseFiles, " and "), errTooMany)
			}
		}
		if len(s.leaseFiles) > 0 {
			spared = t.Replace(all, func(l Lease) bool { return l.mayBeLostFrom(cutShort) })
		}
		return nil
	})
	if err != nil {
		return nil, err
	}
	hosts, _ := table.Hosts()
	if spared > 0 {
		return hosts, &syncer.PartialError{Err: fault.Attention(
			"%s is empty or ends in mid-line, as on a full disk, so %d leases that it lacks keep their names until they expire: "+
				"give --allow-empty if they are gone", strings.Join(cutShort, " or "), spared)}
	}
	return hosts, nil
}

// readLeases also reports whether the file is known to be whole. dnsmasq empties it before each write, and ends every line.
func readLeases(ctx context.Context, path string) (events []Event, whole bool, err error) {
	text, err := file.Read(ctx, path, maxLeaseFile)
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

// mayBeLostFrom reports whether a lease could still be running, and belong in one of the files.
func (l Lease) mayBeLostFrom(files []string) bool {
	expired := l.Expires != 0 && l.Expires <= time.Now().Unix()
	return !expired && len(files) > 0 && (l.File == "" || slices.Contains(files, l.File))
}
