// Package certificates keeps this machine's directories supplied with certificates. It requests, renews, lists and revokes
// them for a session, and returns what happened as data. In a session's dry run it makes the same plans and stops there.
//
// A request goes through order.go (check it), plan.go (decide), apply.go (sign and install) and result.go (run the command).
package certificates

import (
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

// open writes nothing and sends no request.
func open(s *session.Session) (*manager, error) {
	store, err := certstore.Open(s.Settings.StateDir)
	if err != nil {
		return nil, err
	}
	store.DryRun = s.DryRun
	return &manager{s, store, map[certstore.Authority]*certissuer.Engine{}, map[string]*session.Session{}}, nil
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

// readRecords returns this machine's records, and an error for each one that cannot be read.
func readRecords(s *session.Session) ([]*certstore.Record, []error) {
	store, err := certstore.Open(s.Settings.StateDir)
	if err != nil {
		return nil, []error{err}
	}
	return store.All()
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
