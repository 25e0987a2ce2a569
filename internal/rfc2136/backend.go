package rfc2136

import (
	"context"

	"github.com/miekg/dns"

	"github.com/tenantzone/tenantzone/internal/backend"
)

var (
	_ backend.Backend = Client{}
	_ backend.Querier = Client{}
)

// Rules has no bounds, since a server says only in a refusal what it will not store.
func (Client) Rules() backend.Rules { return backend.Rules{Atomic: true} }

// List transfers a zone.
func (c Client) List(ctx context.Context, zone string) (backend.Listing, error) {
	all, err := c.Transfer(ctx, zone)
	listing := backend.Listing{Records: all}
	for _, rr := range all {
		if ns, ok := rr.(*dns.NS); ok && dns.CanonicalName(ns.Hdr.Name) == zone {
			listing.NameServers = append(listing.NameServers, dns.CanonicalName(ns.Ns))
		}
	}
	return listing, err
}

// Apply sends one update for each group. A caller that wants few updates joins its groups, as far as a Message holds them.
func (c Client) Apply(ctx context.Context, zone string, groups []backend.Group) (done int, err error) {
	for i, group := range groups {
		if err := c.Update(ctx, Message(zone, group)); err != nil {
			return i, err
		}
	}
	return len(groups), nil
}

// Message is the update that makes a group's changes. It gets its ID when it is sent.
func Message(zone string, group backend.Group) *dns.Msg {
	m := &dns.Msg{Question: []dns.Question{{Name: zone, Qtype: dns.TypeSOA, Qclass: dns.ClassINET}}}
	m.Opcode = dns.OpcodeUpdate
	for _, condition := range group.Requires {
		addCondition(m, condition)
	}
	for _, name := range group.Clear {
		m.RemoveName(whatever(name, dns.TypeANY))
	}
	var adds []dns.RR
	for i, set := range group.Sets {
		m.Remove(copies(set.Remove))
		adds = append(adds, set.Add...)
		// A name's additions follow all of its removals, so that a CNAME finds the name empty.
		if i+1 == len(group.Sets) || group.Sets[i+1].Name != set.Name {
			m.Insert(copies(adds))
			adds = nil
		}
	}
	return m
}

func addCondition(m *dns.Msg, c backend.Condition) {
	switch {
	case len(c.Records) > 0:
		m.Used(copies(c.Records))
	case c.Type == dns.TypeANY && c.Exists:
		m.NameUsed(whatever(c.Name, c.Type))
	case c.Type == dns.TypeANY:
		m.NameNotUsed(whatever(c.Name, c.Type))
	case c.Exists:
		m.RRsetUsed(whatever(c.Name, c.Type))
	default:
		m.RRsetNotUsed(whatever(c.Name, c.Type))
	}
}

// whatever stands for any records of a type at a name.
func whatever(name string, rrtype uint16) []dns.RR {
	return []dns.RR{&dns.ANY{Hdr: dns.RR_Header{Name: name, Rrtype: rrtype, Class: dns.ClassINET}}}
}

// copies is for the library's update methods, which change the class and TTL of what they are given.
func copies(rrs []dns.RR) []dns.RR {
	out := make([]dns.RR, len(rrs))
	for i, rr := range rrs {
		out[i] = dns.Copy(rr)
	}
	return out
}
