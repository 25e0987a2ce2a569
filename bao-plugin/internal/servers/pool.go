package servers

import (
	"reflect"
	"slices"
	"strings"
	"time"

	"github.com/tenantzone/tenantzone/api/feed"
)

const (
	maxServers = 64
	// silenceLimit is how long a server stays listed after its last poll.
	silenceLimit = 30 * 24 * time.Hour
	// pollSaveInterval is how far the stored times of the last polls may fall behind.
	pollSaveInterval = time.Hour
)

// Server is the last report of one DNS server.
type Server struct {
	Name     string    `json:"name"`
	LastPoll time.Time `json:"last_poll"`
	Position string    `json:"position,omitempty"`
	Status
	// Health is not stored. It is nil until the server has sent it to this run, and never changes.
	Health *feed.Health `json:"-"`
}

// Pool is what the engine knows of a pool's servers, as it is stored.
type Pool struct {
	// Life tells the pool from an earlier one of the same name. It is higher for a later one.
	Life uint64    `json:"life"`
	Mark feed.Mark `json:"mark,omitzero"`
	// Servers is in order of name.
	Servers []Server `json:"servers,omitempty"`
	// OldServerPoll is the last poll of a server that sends no report. It is zero unless there was one lately.
	OldServerPoll time.Time `json:"old_server_poll,omitzero"`
}

// poolState is a pool in memory. Its mark is always one that has been stored, and the rest may be ahead of storage.
type poolState struct {
	Pool
	// unsaved is set while storage may lack more than the servers' positions and the times of their polls.
	unsaved bool
	// polledSince is the time of the first poll that storage lacks, and is zero if it has them all.
	polledSince time.Time
}

// nextMark returns the mark that a report leaves the pool with.
func (p *poolState) nextMark(report Report, now time.Time) feed.Mark {
	switch {
	case report.HeldBack != "" || report.Store == "" || report.Position == "":
		return p.Mark
	case p.Mark.Store != "" && report.Follows != p.Mark.Position:
		return p.Mark
	case report.Store == p.Mark.Store && report.Position == p.Mark.Position:
		return p.Mark
	}
	return feed.Mark{Store: report.Store, Position: report.Position, At: after(p.Mark.At, now)}
}

// note keeps a report as its server's last. mark is the one that the server is about to be sent.
func (p *poolState) note(report Report, mark feed.Mark, now time.Time) {
	server := Server{Name: report.Server, LastPoll: now, Position: report.Position, Status: report.Status, Health: report.Health}

	// A server with another store learns only from this page that it must hold back, but the engine knows already.
	hasOtherStore := report.Store != "" && report.Store != mark.Store && report.Follows != mark.Position
	if hasOtherStore && server.HeldBack == "" {
		server.HeldBack = reasonNewStore
	}

	if p.polledSince.IsZero() {
		p.polledSince = now
	}
	i, known := p.find(server.Name)
	if known {
		p.unsaved = p.unsaved || !reflect.DeepEqual(p.Servers[i].Status, server.Status)
		p.Servers[i] = server
		return
	}
	if len(p.Servers) >= maxServers {
		p.dropLongestSilent()
		i, _ = p.find(server.Name)
	}
	p.Servers = slices.Insert(p.Servers, i, server)
	p.unsaved = true
}

func (p *poolState) find(name string) (int, bool) {
	return slices.BinarySearchFunc(p.Servers, name, func(server Server, name string) int {
		return strings.Compare(server.Name, name)
	})
}

func (p *poolState) dropLongestSilent() {
	oldest := slices.MinFunc(p.Servers, func(a, b Server) int { return a.LastPoll.Compare(b.LastPoll) })
	i, _ := p.find(oldest.Name)
	p.Servers = slices.Delete(p.Servers, i, i+1)
}

// age drops the servers that have been silent for too long, and asks for a write if the stored polls are too old.
func (p *poolState) age(now time.Time) {
	before := len(p.Servers)
	p.Servers = slices.DeleteFunc(p.Servers, func(server Server) bool { return now.Sub(server.LastPoll) > silenceLimit })
	pollsAreDue := !p.polledSince.IsZero() && now.Sub(p.polledSince) >= pollSaveInterval
	if pollsAreDue || len(p.Servers) < before {
		p.unsaved = true
	}
}

// after returns now, or just after last if the clock has not passed that.
func after(last, now time.Time) time.Time {
	if now.After(last) {
		return now
	}
	return last.Add(time.Nanosecond)
}
