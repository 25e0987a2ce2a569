package records

import (
	"context"
	"fmt"

	"github.com/miekg/dns"

	"github.com/tenantzone/tenantzone/internal/fault"
	"github.com/tenantzone/tenantzone/internal/zonefile"
)

// Query says which records to list.
type Query struct {
	// Name is relative or full. If it is empty, every zone is listed, which takes a key that may transfer.
	Name string
	// Type is 0 for all types.
	Type uint16
}

// List returns records in the order of a zone file.
func (p *Publisher) List(ctx context.Context, q Query) ([]Record, error) {
	read := p.readName
	if q.Name == "" {
		read = p.readZones
	}
	if q.Name == "" && zonefile.Signing(q.Type) {
		return nil, fault.Usage("a zone's list leaves out the records that signing makes: give a NAME, such as @")
	}
	rrs, err := read(ctx, q)
	if err != nil {
		return nil, err
	}
	list := []Record{}
	for _, rr := range rrs {
		if q.Type == 0 || rr.Header().Rrtype == q.Type {
			list = append(list, RecordOf(rr))
		}
	}
	return list, nil
}

func (p *Publisher) readZones(ctx context.Context, q Query) ([]dns.RR, error) {
	if len(p.Zones) == 0 {
		return nil, p.noZoneNamed()
	}
	var all []dns.RR
	for _, zone := range p.Zones {
		rrs, err := p.listUnsigned(ctx, zone, q.Type)
		if err != nil {
			return nil, fmt.Errorf("%s: %w", zone, err)
		}
		zonefile.Sort(rrs)
		all = append(all, rrs...)
	}
	return all, nil
}

func (p *Publisher) readName(ctx context.Context, q Query) (rrs []dns.RR, err error) {
	name, err := p.Name(q.Name)
	if err != nil {
		return nil, err
	}
	d := p.Read(ctx)
	foreign, err := d.Foreign(name)
	if err != nil {
		return nil, err
	}
	p.noteForeign(foreign, q.Type, "left out")
	if q.Type == 0 {
		rrs, err = d.All(name)
	} else {
		rrs, err = d.Get(name, q.Type)
	}
	zonefile.Sort(rrs)
	return rrs, err
}

// Exported is a zone, and its text as a zone file.
type Exported struct {
	Zone string `json:"zone"`
	File string `json:"file"`
}

// Export writes the zone that a user named, or with no name the first.
func (p *Publisher) Export(ctx context.Context, named string) (Exported, error) {
	zone, err := p.Zone(ctx, named)
	if err != nil {
		return Exported{}, err
	}
	rrs, err := p.listUnsigned(ctx, zone, 0)
	if err != nil {
		return Exported{}, err
	}
	zonefile.Sort(rrs)
	file, err := zonefile.Write(zone, rrs)
	return Exported{zone, file}, err
}
