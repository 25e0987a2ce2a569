package propagation

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/miekg/dns"
	"golang.org/x/sync/errgroup"

	"github.com/tenantzone/tenantzone/internal/fault"
	"github.com/tenantzone/tenantzone/internal/rfc2136"
)

// queriesAtOnce is for one zone at one address.
const queriesAtOnce = 8

var (
	errOnlySample = errors.New("the key may not transfer zones, so only serials, and the names that its scope spells out, were compared")
	errChanging   = errors.New("the zone changed each time")
)

// address is what an audit has learned of one address, for all zones.
type address struct {
	hostPort string
	// silence is the finding that it does not answer. It spares the other zones of a round the wait.
	silence atomic.Pointer[Server]
	// keys and transfers say how it has answered those. A secondary knows no tenant's key, and logs each refusal.
	keys, transfers tally
}

// tally decides whether to go on trying what a server may always refuse.
type tally struct {
	granted  atomic.Bool
	refusals atomic.Int32
}

// worthTrying allows a few refusals, since one may be only for a key that is too new.
func (t *tally) worthTrying() bool { return t.granted.Load() || t.refusals.Load() < 3 }

// count returns err if it is the server's silence, and so no answer either way.
func (t *tally) count(err error) (granted bool, _ error) {
	switch {
	case err == nil:
		t.granted.Store(true)
		return true, nil
	case fault.Is(err, fault.KindUnavailable) && (t.granted.Load() || rfc2136.Rcode(err) != dns.RcodeSuccess):
		return false, err
	}
	t.refusals.Add(1) // Some servers refuse by closing the connection.
	return false, nil
}

// zoneCopy is one zone at one address.
type zoneCopy struct {
	*probe
	at   *address
	last Server
	// settled says that another look would change nothing. doubt is why the records may differ, if they seem not to.
	settled bool
	doubt   error

	// server is how the address is asked for records, once it has been. suspects are the sets that then seemed to differ.
	server   *rfc2136.Client
	suspects []setName
	whole    bool
}

// advance checks the serial, and once that is current, the records. original returns the primary's.
func (c *zoneCopy) advance(ctx context.Context, original func() (contents, error)) {
	if c.last.State != Current {
		c.last = c.askSerial(ctx)
	}
	if c.last.State != Current {
		return
	}
	if c.address == rfc2136.HostPort(c.primary.Server) {
		c.settled = true
		return
	}
	c.doubt = c.compareRecords(ctx, original)
	c.settled = c.doubt == nil
	if c.settled && !c.whole {
		c.doubt = errOnlySample
	}
}

func (c *zoneCopy) askSerial(ctx context.Context) Server {
	if silence := c.at.silence.Load(); silence != nil {
		return *silence
	}
	c.refusesKey = c.refusesKey || !c.at.keys.worthTrying()
	refusedBefore := c.refusesKey
	s := c.ask(ctx)
	if c.refusesKey && !refusedBefore {
		c.at.keys.refusals.Add(1)
	}
	if s.State == Unreachable {
		c.at.silence.Store(&s)
	}
	return s
}

// compareRecords returns nil once it has shown the records to be the same, or to differ. The second is then in last.
func (c *zoneCopy) compareRecords(ctx context.Context, original func() (contents, error)) error {
	if c.server == nil {
		ours, err := original()
		if err != nil {
			return err
		}
		if err := c.findSuspects(ctx, ours); err != nil {
			return err
		}
	}
	for len(c.suspects) > 0 && c.last.State == Current {
		if err := c.examine(ctx, c.suspects[0]); err != nil {
			return err
		}
		c.suspects = c.suspects[1:]
	}
	c.suspects = nil
	return nil
}

// findSuspects compares by transfer if the address allows one, and otherwise asks it for each of the primary's sets.
func (c *zoneCopy) findSuspects(ctx context.Context, ours contents) error {
	server, err := c.chooseClient(ctx)
	if err != nil {
		return err
	}
	var theirs contents
	transferred := false
	if ours.whole && c.at.transfers.worthTrying() {
		theirs, err = transfer(ctx, server, c.zone)
		transferred, err = c.at.transfers.count(err)
		if err != nil {
			return err
		}
	}
	if transferred {
		c.suspects = differences(ours, theirs)
	} else {
		c.suspects, err = c.queryAll(ctx, server, ours)
		if err != nil {
			return err
		}
	}
	slices.SortFunc(c.suspects, func(a, b setName) int {
		return cmp.Or(strings.Compare(a.name, b.name), cmp.Compare(a.rrtype, b.rrtype))
	})
	if transferred && ours.serial == theirs.serial && len(c.suspects) > 0 {
		c.differs(c.suspects[0], ours.serial)
	}
	// A query cannot tell whether these differ.
	c.suspects = slices.DeleteFunc(c.suspects, func(set setName) bool { return ours.hides(c.zone, set) })
	c.server, c.whole = &server, ours.whole
	return nil
}

// chooseClient signs if the address knows the key, because the key selects its own view, and may transfer.
func (c *zoneCopy) chooseClient(ctx context.Context) (rfc2136.Client, error) {
	server := rfc2136.Client{Server: c.address, Key: c.primary.Key, Timeout: c.primary.Timeout, Connections: c.primary.Connections}
	if !c.at.keys.worthTrying() {
		server.Unsigned = true
		return server, nil
	}
	_, err := server.SOA(ctx, c.zone)
	known, err := c.at.keys.count(err)
	server.Unsigned = !known
	return server, err
}

func differences(a, b contents) (sets []setName) {
	for set, ours := range a.sets {
		if b.sets[set] != ours {
			sets = append(sets, set)
		}
	}
	for set := range b.sets {
		if _, shared := a.sets[set]; !shared {
			sets = append(sets, set)
		}
	}
	return sets
}

// queryAll returns the sets for which a server gives another answer.
func (c *zoneCopy) queryAll(ctx context.Context, server rfc2136.Client, ours contents) (sets []setName, err error) {
	var mu sync.Mutex
	group, groupCtx := errgroup.WithContext(ctx)
	group.SetLimit(queriesAtOnce)
	for set, wanted := range ours.sets {
		if groupCtx.Err() != nil || ours.hides(c.zone, set) {
			continue
		}
		group.Go(func() error {
			found, err := query(groupCtx, server, set)
			if err == nil && found != wanted {
				mu.Lock()
				defer mu.Unlock()
				sets = append(sets, set)
			}
			return err
		})
	}
	err = group.Wait()
	return sets, cmp.Or(err, ctx.Err())
}

// examine asks both servers for a set again. Two answers prove a difference only if both servers had one and the same
// serial before them and after them. Otherwise an update may be on its way, and it returns errChanging.
func (c *zoneCopy) examine(ctx context.Context, set setName) error {
	before, err := c.serials(ctx)
	if err != nil {
		return err
	}
	ours, err := query(ctx, c.primary, set)
	if err != nil {
		return err
	}
	theirs, err := query(ctx, *c.server, set)
	if err != nil || ours == theirs {
		return err
	}
	after, err := c.serials(ctx)
	if err != nil {
		return err
	}
	if before != after || after.primary != after.copy {
		return errChanging
	}
	c.differs(set, after.primary)
	return nil
}

type serials struct{ primary, copy uint32 }

func (c *zoneCopy) serials(ctx context.Context) (serials, error) {
	ours, err := c.primary.SOA(ctx, c.zone)
	if err != nil {
		return serials{}, err
	}
	theirs, err := c.server.SOA(ctx, c.zone)
	if err != nil {
		return serials{}, err
	}
	return serials{ours.Serial, theirs.Serial}, nil
}

func (c *zoneCopy) differs(set setName, serial uint32) {
	const format = "it has the primary's serial %d, but other records for %s, so it must transfer the zone anew"
	c.last = Server{Address: c.address, State: Different, Serial: serial, Detail: fmt.Sprintf(format, serial, set)}
}
