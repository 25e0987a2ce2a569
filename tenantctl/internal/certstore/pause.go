package certstore

import (
	"context"
	"encoding/json"
	"maps"
	"time"

	"github.com/tenantzone/tenantzone/internal/textfile"
)

// LongestPause bounds a pause, so that one wrong header or a wrong clock cannot keep a certificate from being renewed.
const LongestPause = 24 * time.Hour

// Pause is an ACME CA's Retry-After: a time before which it must not be asked about a subject again.
type Pause struct {
	Until time.Time `json:"until"`

	// Cause is the failure that the Retry-After came with.
	Cause     string `json:"cause,omitempty"`
	RateLimit bool   `json:"rate_limit,omitempty"`

	// RenewAt is the answer that holds meanwhile, if the Retry-After came with renewal information.
	RenewAt time.Time `json:"renew_at,omitzero"`
}

func (p Pause) inForce() bool {
	left := time.Until(p.Until)
	return left > 0 && left <= LongestPause
}

// Pauses is the pauses of one account at an ACME CA, by subject.
type Pauses struct {
	store *Store
	path  string
}

// Pauses reads and writes nothing yet.
func (s *Store) Pauses(a Authority) Pauses {
	return Pauses{store: s, path: s.path(a.Address+"\n"+a.Tenant, "pauses")}
}

// read returns those in force. A file that is missing or damaged has none, since the CA will send its Retry-After again.
func (p Pauses) read() map[string]Pause {
	var all map[string]Pause
	text, err := textfile.Read(p.path, maxRecord)
	if err != nil || json.Unmarshal([]byte(text), &all) != nil || all == nil {
		return map[string]Pause{}
	}
	maps.DeleteFunc(all, func(_ string, pause Pause) bool { return !pause.inForce() })
	return all
}

// Get returns the pause about a subject, if one is in force.
func (p Pauses) Get(subject string) (Pause, bool) {
	pause, found := p.read()[subject]
	return pause, found
}

// Put stores a pause, and drops those that have ended.
func (p Pauses) Put(ctx context.Context, subject string, pause Pause) error {
	unlock, err := p.store.lock(ctx, p.path+".lock")
	if err != nil {
		return err
	}
	defer unlock()
	all := p.read()
	all[subject] = pause
	return p.store.writeJSON(p.path, all)
}
