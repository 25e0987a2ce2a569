package records

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/miekg/dns"

	"github.com/tenantzone/tenantzone/internal/fault"
)

// Operation is a change as a user asks for it: Add, Set, Remove or Import.
type Operation interface {
	// Apply makes the plan, and sends it unless this is a dry run. With an error come the changes that were made before it.
	Apply(ctx context.Context, p *Publisher, dryRun bool) (Result, error)
}

// Result is what an operation changed, or in a dry run would change.
type Result struct {
	Changes []Change `json:"changes"`
	Notes   []string `json:"notes,omitempty"`
	// Zones are those that the operation is about, even if it changed nothing in them.
	Zones []string `json:"-"`
}

// Values are records of one name, as a user writes them.
type Values struct {
	// Name is relative or full.
	Name string
	// Type is 0 for addresses of either family.
	Type uint16
	// Data has one item for each record: an address, the plain text of a TXT record, or else data as in a zone file.
	Data []string
	// TTL is for the whole set. It may be KeepTTL.
	TTL uint32
	// PTR also points each address back at the name. An address that goes always takes its PTR along.
	PTR bool
}

// Add adds the records to the ones that the name has.
type Add Values

// Apply carries out the operation.
func (o Add) Apply(ctx context.Context, p *Publisher, dryRun bool) (Result, error) {
	return p.editName(ctx, dryRun, Values(o), func(e nameEdit, rrs []dns.RR) error {
		if err := e.Add(rrs...); err != nil {
			return err
		}
		return e.addPTRs(rrs)
	})
}

// Set makes the records the name's only ones of their type. Addresses with no type replace both A and AAAA.
type Set Values

// Apply carries out the operation.
func (o Set) Apply(ctx context.Context, p *Publisher, dryRun bool) (Result, error) {
	if len(o.Data) == 0 {
		return Result{}, fault.Usage("give at least one value, or use `dns remove` to remove the set")
	}
	types := []uint16{o.Type}
	if o.Type == 0 {
		types = []uint16{dns.TypeA, dns.TypeAAAA}
	}
	return p.editName(ctx, dryRun, Values(o), func(e nameEdit, rrs []dns.RR) error {
		for _, rrtype := range types {
			if err := e.replace(rrtype, rrs); err != nil {
				return err
			}
		}
		return e.addPTRs(rrs)
	})
}

// Remove removes the records. With no data it removes the whole set, and with no type either, all of the name's records.
type Remove Values

// Apply carries out the operation.
func (o Remove) Apply(ctx context.Context, p *Publisher, dryRun bool) (Result, error) {
	return p.editName(ctx, dryRun, Values(o), func(e nameEdit, rrs []dns.RR) error {
		if len(rrs) == 0 && o.Type != 0 {
			return e.replace(o.Type, nil)
		}
		if len(rrs) == 0 {
			gone, err := e.Clear(e.name)
			if err != nil {
				return err
			}
			return e.eachAddress(gone, e.RemovePTR)
		}
		if err := e.Remove(rrs...); err != nil {
			return err
		}
		return e.eachAddress(rrs, e.RemovePTR)
	})
}

// nameEdit is a draft in which one name is changed.
type nameEdit struct {
	*Draft
	name   string // It is full.
	values Values
}

// editName parses the values, and runs plan with their records.
func (p *Publisher) editName(ctx context.Context, dryRun bool, v Values, plan func(nameEdit, []dns.RR) error) (Result, error) {
	name, err := p.Name(v.Name)
	if err != nil {
		return Result{}, err
	}
	if v.PTR && v.Type != 0 && v.Type != dns.TypeA && v.Type != dns.TypeAAAA {
		return Result{}, fault.Usage("--ptr is for addresses")
	}
	var result Result
	if strings.Contains(v.Name, ".") && !strings.ContainsAny(v.Name, "_*") && dns.CanonicalName(v.Name) != name {
		result.Notes = []string{fmt.Sprintf("%s is taken as relative, and means %s", v.Name, name)}
	}
	result.Changes, err = p.Edit(ctx, dryRun, func(d *Draft) error {
		d.resend = true
		e := nameEdit{d, name, v}
		rrs, err := e.parseValues()
		if err != nil {
			return err
		}
		err = plan(e, rrs)
		result.Zones = d.zones()
		return err
	})
	return result, err
}

// replace makes the records of one type among rrs the name's set, and removes the PTRs of the addresses that go.
func (e nameEdit) replace(rrtype uint16, rrs []dns.RR) error {
	rrs = slices.DeleteFunc(slices.Clone(rrs), func(rr dns.RR) bool { return rr.Header().Rrtype != rrtype })
	old, err := e.Get(e.name, rrtype)
	if err != nil {
		return err
	}
	if err := e.Replace(e.name, rrtype, rrs); err != nil {
		return err
	}
	return e.eachAddress(without(old, rrs), e.RemovePTR)
}

func (e nameEdit) addPTRs(rrs []dns.RR) error {
	if !e.values.PTR {
		return nil
	}
	return e.eachAddress(rrs, e.AddPTR)
}
