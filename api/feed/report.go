package feed

import (
	"encoding/json"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/tenantzone/tenantzone/internal/dnsname"
)

// maxNamed is how many names of one kind a report has. The rest are only counted.
const maxNamed = 10

// Mark is a store, and how far it had come. Its JSON form is stored.
type Mark struct {
	Store    string `json:"store"`
	Position string `json:"position"`
	// At is when the engine heard of it, by the engine's clock.
	At time.Time `json:"at,omitzero"`
}

// Server is how a DNS server introduces itself.
type Server struct{ Name, Release string }

// Query asks for the next page, and tells the engine how the server stands.
type Query struct {
	Version string
	// Format is the newest layout that the reader knows. Zero asks for WholeTenants.
	Format int
	// Stamp is that of the last page.
	Stamp time.Time
	// Position is the store's, and Follows that of the last mark which the store was found to cover.
	Position, Follows string
	Status
	// Health may be nil.
	Health *Health
	// Sizes is from FormatSizes.
	Sizes string
}

// Status is the part of a query that seldom changes. The engine is told at once when it does.
type Status struct {
	Store    string
	HeldBack string
	// Domains is those of the zones that the server holds, with commas between.
	Domains                                  string
	RevivedKeys, ContestedZones, OrphanZones Sample
	// SigningKeysReady is the DNSSEC keys that a parent may name for any zone of the pool. SigningKeysInUse is those that any
	// zone publishes.
	SigningKeysReady, SigningKeysInUse KeyTags
}

// Sample is the first few of some names, with commas between, and how many there are.
type Sample struct {
	Names string
	Count int
}

// NewSample sorts names.
func NewSample(names []dnsname.Name) Sample {
	slices.Sort(names)
	var texts []string
	for _, name := range names[:min(len(names), maxNamed)] {
		texts = append(texts, name.String())
	}
	return Sample{strings.Join(texts, ","), len(names)}
}

// Values is the query as it goes into the URL.
func (q Query) Values(from Server) url.Values {
	values := url.Values{}
	set := func(field, value string) {
		if value != "" {
			values.Set(field, value)
		}
	}
	setSample := func(singular string, s Sample) {
		if s.Count > 0 {
			set(singular+"s", s.Names)
			set(singular+"_count", strconv.Itoa(s.Count))
		}
	}
	set("version", q.Version)
	if q.Format > 0 {
		set("format", strconv.Itoa(q.Format))
	}
	set("server", from.Name)
	set("release", from.Release)
	set("domains", q.Domains)
	set("store", q.Store)
	set("position", q.Position)
	set("follows", q.Follows)
	set("held_back", q.HeldBack)
	if !q.Stamp.IsZero() {
		set("stamp", q.Stamp.Format(time.RFC3339Nano))
	}
	setSample("revived_key", q.RevivedKeys)
	setSample("contested_zone", q.ContestedZones)
	setSample("orphan_zone", q.OrphanZones)
	set("dnssec_ready", string(q.SigningKeysReady))
	set("dnssec_in_use", string(q.SigningKeysInUse))
	set("sizes", q.Sizes)
	if q.Health != nil {
		health, _ := json.Marshal(q.Health) // It holds only text and numbers.
		set("health", string(health))
	}
	return values
}
