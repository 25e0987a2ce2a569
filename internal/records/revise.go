package records

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"slices"
	"strings"

	"github.com/miekg/dns"
)

// guardedPlans is how many plans of a Revise require that the zone's serial has not moved. A zone whose other names change
// all the time would never meet that, so later plans rest on the set's values alone.
const guardedPlans = 5

// Version names the records of a set and their TTL, in whatever order they come.
func Version(set []dns.RR) string {
	lines := make([]string, len(set))
	for i, rr := range set {
		lines[i] = RecordOf(rr).String()
	}
	return digest(lines)
}

// digest sorts the lines, and hashes them.
func digest(lines []string) string {
	slices.Sort(lines)
	sum := sha256.Sum256([]byte(strings.Join(lines, "\n")))
	return hex.EncodeToString(sum[:16])
}

// StaleError is a set that somebody has changed since its editor saw it.
type StaleError struct {
	Name string
	Type uint16
	// Now is what the set holds instead, which may be nothing.
	Now []dns.RR
}

func (e *StaleError) Error() string {
	return fmt.Sprintf("%s %s was changed by someone else meanwhile: look at it again", e.Name, dns.Type(e.Type))
}

// Revise changes one set as a person does in a form. Its Name is full, and its Data is as Line writes it.
type Revise struct {
	Values
	// Zone holds the set. The top of a child zone is a name in its parent too.
	Zone string
	// Seen is the Version of the set that the person saw, which Data replaces. If the set is no longer so, the error is a
	// *StaleError. With no Seen, Data is added to whatever is there.
	Seen string
}

// ReadSet returns the records of a full name and a type in one zone.
func (p *Publisher) ReadSet(ctx context.Context, zone, name string, rrtype uint16) ([]dns.RR, error) {
	return p.placing(name, zone).Read(ctx).Get(name, rrtype)
}

// placing returns a publisher that looks for a name in one zone, even if another is closer to it.
func (p *Publisher) placing(name, zone string) *Publisher {
	placed := *p
	placed.found = map[string]string{name: zone}
	return &placed
}

// Apply carries out the operation.
func (o Revise) Apply(ctx context.Context, p *Publisher, dryRun bool) (Result, error) {
	plans := 0
	changes, err := p.placing(o.Name, o.Zone).Edit(ctx, dryRun, func(d *Draft) error {
		plans++
		if o.Seen != "" && !dryRun && plans <= guardedPlans {
			if err := d.requireSerial(place{o.Zone, o.Name}); err != nil {
				return err
			}
		}
		return o.plan(nameEdit{d, o.Name, o.Values})
	})
	return Result{Changes: changes, Zones: []string{o.Zone}}, err
}

func (o Revise) plan(e nameEdit) error {
	there, err := e.Get(o.Name, o.Type)
	if err != nil {
		return err
	}
	rrs, err := e.parseLines(there)
	if err != nil {
		return err
	}
	if o.Seen == "" {
		e.resend = true // As with Add, a record that had a lease is now there for good.
		err = e.Add(rrs...)
	} else {
		err = o.replace(e, there, rrs)
	}
	if err != nil {
		return err
	}
	return e.addPTRs(rrs)
}

func (o Revise) replace(e nameEdit, there, rrs []dns.RR) error {
	// A set that is already as wanted overwrites nobody. That is also what a form finds that was sent twice.
	asWanted := sameRecords(there, rrs) && (len(there) == 0 || o.TTL == KeepTTL || o.TTL == there[0].Header().Ttl)
	if Version(there) != o.Seen && !asWanted {
		return &StaleError{o.Name, o.Type, there}
	}
	return e.replace(o.Type, rrs)
}

// requireSerial makes a name's changes apply only while its zone has the present SOA. A prerequisite cannot test a TTL
// (RFC 2136 §2.4), but a change of one moves the serial. It must come before the plan reads the name.
func (d *Draft) requireSerial(at place) error {
	soa, err := d.p.Client.SOA(d.ctx, at.zone)
	if err != nil {
		return err
	}
	n, err := d.readNode(at)
	if err != nil {
		return err
	}
	n.soa = soa
	return nil
}
