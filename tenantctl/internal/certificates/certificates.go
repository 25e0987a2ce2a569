// Package certificates keeps this machine's directories supplied with certificates. It requests, renews, lists and revokes
// them for a session, and returns what happened as data. In a session's dry run it makes the same plans and stops there.
//
// A request goes through order.go (check it), plan.go (decide), apply.go (sign and install) and result.go (run the command).
package certificates

import (
	"context"

	"github.com/tenantzone/tenantzone/tenantctl/internal/certdir"
	"github.com/tenantzone/tenantzone/tenantctl/internal/certissuer"
	"github.com/tenantzone/tenantzone/tenantctl/internal/certstore"
	"github.com/tenantzone/tenantzone/tenantctl/internal/session"
)

// manager is the state that one operation shares between the directories that it works on.
type manager struct {
	session *session.Session
	store   *certstore.Store

	// Records may name other mounts and tenants than the session's. These are kept so that each CRL is read, and each login made, once.
	engines  map[certstore.Authority]*certissuer.Engine
	sessions map[string]*session.Session // By their settings.
}

// open writes nothing and sends no request. If the store is not safe to use, the manager that comes with the error has none.
func open(s *session.Session) (*manager, error) {
	m := &manager{session: s, engines: map[certstore.Authority]*certissuer.Engine{}, sessions: map[string]*session.Session{}}
	store, err := certstore.Open(s.Settings.StateDir)
	if err != nil {
		return m, err
	}
	store.DryRun = s.DryRun
	m.store = store
	return m, nil
}

// close ends the sessions that issuerOf has started.
func (m *manager) close() {
	for _, s := range m.sessions {
		s.Close()
	}
}

// recordOf returns the record of a directory, however its path is spelled, or nil.
func (m *manager) recordOf(dir string) (*certstore.Record, error) {
	dir, err := certdir.Resolve(dir)
	if err != nil {
		return nil, err
	}
	return m.store.Get(dir)
}

// readRecords returns this machine's records, and an error for each one that cannot be read. The manager can ask the CAs about them.
func readRecords(s *session.Session) (*manager, []*certstore.Record, []error) {
	m, err := open(s)
	if err != nil {
		return m, nil, []error{err}
	}
	records, unread := m.store.All()
	return m, records, unread
}

// withRecord calls work with a directory's record, or with nil, and keeps other runs from changing it meanwhile.
func (m *manager) withRecord(ctx context.Context, directory string, work func(*certstore.Record) (Result, error)) (Result, error) {
	unlock, err := m.store.Lock(ctx, directory)
	if err != nil {
		return Result{}, err
	}
	defer unlock()
	record, err := m.store.Get(directory)
	if err != nil {
		return Result{}, err
	}
	return work(record)
}

// Occupied reports whether a directory has a certificate that has not been revoked from this machine.
func Occupied(s *session.Session, dir string) (bool, error) {
	m, err := open(s)
	if err != nil {
		return false, err
	}
	record, err := m.recordOf(dir)
	return record != nil && !record.Retired, err
}
