// Package ratelimit bounds how often one network gets the same response, so that requests with a forged source cannot
// turn the server against that network. Its memory is fixed, and nothing that a request calls allocates.
package ratelimit

import (
	"hash/maphash"
	"net/netip"
	"sync"
	"time"
)

// MaxRate is the highest Config.Rate.
const MaxRate = 1_000_000

// Config is the operator's choice.
type Config struct {
	// Rate is the like responses that a network gets in a second, and also the most that it gets at once. It is 1 or more.
	Rate int
	// Slip is N where every Nth response over the rate is slipped. With 0, none is.
	Slip int
	// IPv4Bits and IPv6Bits are the prefix lengths of a network.
	IPv4Bits, IPv6Bits int
	// Exempt sources are never limited.
	Exempt []netip.Prefix
}

// Verdict is what becomes of a response.
type Verdict uint8

// Slip sends a short response in its place, which tells a real client how to ask again.
const (
	Send Verdict = iota
	Slip
	Drop
)

// The table takes under 2 MiB. Each group has its own lock, so requests rarely wait for each other.
const groups, groupSize = 1 << 14, 4

// Limiter is safe for concurrent use.
type Limiter struct {
	config Config
	cost   time.Duration // of one response
	start  time.Time
	table  [groups]group
}

type group struct {
	mu      sync.Mutex
	buckets [groupSize]bucket
}

type bucket struct {
	key uint64
	// paidAt is when, counted from the start, the responses so far will be paid for. After that the bucket is as new.
	paidAt time.Duration
	over   int // responses over the rate since the last slip
}

// New returns a limiter that has counted nothing.
func New(config Config, now time.Time) *Limiter {
	return &Limiter{config: config, cost: time.Second / time.Duration(config.Rate), start: now}
}

// Network is the clients that share source's allowance.
func (l *Limiter) Network(source netip.Addr) netip.Prefix {
	bits := l.config.IPv6Bits
	source = source.Unmap()
	if source.Is4() {
		bits = l.config.IPv4Bits
	}
	network, _ := source.Prefix(bits) // a length is checked where it is read
	return network
}

// Judge counts one response to source.
func (l *Limiter) Judge(source netip.Addr, response Identity, now time.Time) Verdict {
	source = source.Unmap().WithZone("")
	for _, exempt := range l.config.Exempt {
		if exempt.Contains(source) {
			return Send
		}
	}
	key := maphash.Comparable(seed, struct {
		network  [16]byte
		response Identity
	}{l.Network(source).Addr().As16(), response})
	elapsed := now.Sub(l.start)

	g := &l.table[key%groups]
	g.mu.Lock()
	defer g.mu.Unlock()
	b := g.bucket(key)
	if paidAt := max(b.paidAt, elapsed) + l.cost; paidAt-elapsed <= time.Second {
		b.paidAt = paidAt
		return Send
	}
	b.over++
	if b.over == l.config.Slip {
		b.over = 0
		return Slip
	}
	return Drop
}

// bucket finds key's bucket, or gives it the one that owes the least. So a flood of new keys pushes out its own, and
// not the bucket of a network that is being limited.
func (g *group) bucket(key uint64) *bucket {
	least := &g.buckets[0]
	for i := range g.buckets {
		b := &g.buckets[i]
		if b.key == key {
			return b
		}
		if b.paidAt < least.paidAt {
			least = b
		}
	}
	*least = bucket{key: key}
	return least
}
