package signing

import (
	"slices"
	"time"

	"github.com/tenantzone/tenantzone/api/feed"
)

// Reports is what a pool's DNS servers have last said.
type Reports struct {
	Servers []Server
	// OldServer is set while a server polls whose release cannot sign.
	OldServer bool
}

// Server is one report.
type Server struct {
	Name     string
	LastPoll time.Time
	HeldBack bool
	Tags
	// Progress is zero from a start of the engine to the server's next poll.
	Progress feed.SigningProgress
}

// Tags is the part of a report that is stored.
type Tags struct {
	// Ready is the keys that validate all the server's zones of the pool, and InUse those that any of them publishes.
	Ready []uint16 `json:"ready,omitempty"`
	InUse []uint16 `json:"in_use,omitempty"`
	// Surveyed means that the server has such zones, and has looked at them. Otherwise a tag that is missing proves nothing.
	Surveyed bool `json:"surveyed,omitempty"`
}

func (r Reports) inUse() []uint16 {
	var tags []uint16
	for _, server := range r.Servers {
		tags = append(tags, server.InUse...)
	}
	slices.Sort(tags)
	return slices.Compact(tags)
}

func (r Reports) serving() []Server {
	return slices.DeleteFunc(slices.Clone(r.Servers), func(server Server) bool { return server.HeldBack })
}

// unknownTags returns the keys that only the servers have.
func (p Pool) unknownTags() []uint16 { return slices.DeleteFunc(p.Reports.inUse(), p.Keyring.has) }

// mayBeInUse also holds for a server that has lost its saved feed. It needs the key from the next page, and cannot say so yet.
func (p Pool) mayBeInUse(key Key) bool {
	return slices.ContainsFunc(p.Reports.Servers, func(server Server) bool {
		return slices.Contains(server.InUse, key.Public.Tag()) || p.HasZones && !server.Surveyed && !server.HeldBack
	})
}

// lagging returns the servers that have zones which a key is not known to validate.
func (p Pool) lagging(key Key) []Server {
	return slices.DeleteFunc(p.Reports.serving(), func(server Server) bool {
		return slices.Contains(server.Ready, key.Public.Tag()) || !server.Surveyed && !p.HasZones
	})
}

// readiness returns a key's Readiness after the present reports. It never falls.
func (p Pool) readiness(key Key) Readiness {
	vouches := func(server Server) bool { return slices.Contains(server.Ready, key.Public.Tag()) }
	switch {
	case key.Readiness == confirmed || p.Reports.OldServer || len(p.lagging(key)) > 0:
		return key.Readiness
	case slices.ContainsFunc(p.Reports.serving(), vouches):
		return confirmed
	}
	return presumed
}

// isReady reports whether a parent may name a key alone. Once that was so, only proof to the contrary ends it.
func (p Pool) isReady(key Key) bool {
	switch p.readiness(key) {
	case confirmed:
		return !p.isAbandoned(key)
	case presumed:
		// A rebuilt OpenBao learns only after the pool is written that it has servers, and zones from before.
		return !p.Reports.OldServer && !slices.ContainsFunc(p.lagging(key), func(server Server) bool { return server.Surveyed })
	}
	return false
}

// isAbandoned reports whether the servers have dropped a key that was ready. They have then followed a decision that OpenBao
// lost in a restore, and a DS for the key would make every answer bogus.
func (p Pool) isAbandoned(key Key) bool {
	surveyed := slices.ContainsFunc(p.Reports.serving(), func(server Server) bool { return server.Surveyed })
	return key.Readiness == confirmed && surveyed && !slices.Contains(p.Reports.inUse(), key.Public.Tag())
}
