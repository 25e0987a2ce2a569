package signing

import (
	"slices"
	"time"

	"github.com/tenantzone/tenantzone/api/feed"
)

// uptake is the time that a server which polls gets to fetch a new key, and to report on it.
const uptake = time.Minute

// Reports is what a pool's DNS servers have last said.
type Reports struct {
	Servers []Server
	// OldServer is set while a server polls whose release cannot sign.
	OldServer bool
	// EverPolled is whether the pool has had a server, even one that has long been dropped from Servers.
	EverPolled bool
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

func (r Reports) holdsBack() bool { return len(r.serving()) < len(r.Servers) }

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
	case p.Reports.holdsBack(): // The pool has zones from before, and nobody can say what signs them.
		return key.Readiness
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
		contradicted := slices.ContainsFunc(p.lagging(key), func(server Server) bool { return server.Surveyed })
		return !contradicted && !p.Reports.OldServer && !p.Reports.holdsBack()
	}
	return false
}

// isAbandoned reports whether the servers have dropped a key that was ready. They have then followed a decision that OpenBao
// lost in a restore, and a DS for the key would make every answer bogus.
func (p Pool) isAbandoned(key Key) bool {
	surveyed := slices.ContainsFunc(p.Reports.serving(), func(server Server) bool { return server.Surveyed })
	return key.Readiness == confirmed && surveyed && !slices.Contains(p.Reports.inUse(), key.Public.Tag())
}

// isPassedOver reports whether the servers have had time for a key, have no step left, and do not publish it. They have then
// retired it by a decision that OpenBao lost in a restore, so it will never be ready.
func (p Pool) isPassedOver(key Key) bool {
	mayYetPublish := func(server Server) bool {
		settled := server.Progress.Zones > 0 && server.Progress.Unsettled == 0
		return !settled || server.LastPoll.Before(key.CreatedAt.Add(uptake))
	}
	serving := p.Reports.serving()
	return len(serving) > 0 && !slices.ContainsFunc(serving, mayYetPublish) && !slices.Contains(p.Reports.inUse(), key.Public.Tag())
}

// isDeadEnd reports whether a rollover to a key would never end.
func (p Pool) isDeadEnd(key Key) bool { return p.isAbandoned(key) || p.isPassedOver(key) }

// mayStandAlone reports whether the keys before this one may be retired. Where a server may have signed with those, it takes
// the servers' word.
func (p Pool) mayStandAlone(key Key) bool {
	return p.isReady(key) && (p.readiness(key) == confirmed || !p.Reports.EverPolled)
}

// isProven reports whether a key is confirmed, and a server has published it since the engine started. What is only stored
// may come from an old snapshot.
func (p Pool) isProven(key Key) bool {
	return p.readiness(key) == confirmed && slices.ContainsFunc(p.Reports.serving(), func(server Server) bool {
		return server.Progress.Zones > 0 && slices.Contains(server.InUse, key.Public.Tag())
	})
}
