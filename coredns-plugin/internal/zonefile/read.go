package zonefile

import (
	"encoding/binary"
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/miekg/dns"

	"github.com/tenantzone/tenantzone/coredns-plugin/internal/update"
	"github.com/tenantzone/tenantzone/coredns-plugin/internal/zone"
	"github.com/tenantzone/tenantzone/internal/dnsname"
)

// Read returns the zone that a file holds, if updates could have made it. Of the SOA and the apex NS set it keeps only
// the serial, since the rest comes from the pool.
func Read(text string, apex dnsname.Name) (*zone.Zone, error) {
	empty := zone.New(apex, zone.HeadSpec{}.Head(0))
	r := reader{empty: empty, edit: empty.Edit(), origin: apex, sizes: map[dnsname.Name]int{}}
	whole := false
	for s := (scanner{rest: text}); s.rest != ""; {
		e, err := s.next()
		if err == nil && len(e.words) > 0 {
			err = r.take(e)
		}
		if err != nil {
			return nil, fmt.Errorf("line %d: %w", s.line, err)
		}
		whole = whole || slices.ContainsFunc(e.comments, func(c string) bool { return strings.EqualFold(c, endMark) })
	}
	switch {
	case !whole:
		return nil, fmt.Errorf(`the line "; %s" is missing, so the file may be cut short: add it if the file is whole`, endMark)
	case r.soa == "":
		return nil, fmt.Errorf("there is no SOA record for %s: add it, or take the file of that zone", apex)
	}
	// A head ends as the SOA's data does.
	z := zone.New(apex, empty.Head().WithSerial(zone.Head(r.soa).Serial()))
	for name, node := range r.edit.Finish().After.Nodes() {
		if node.Set(dns.TypeDS).Exists() && !node.Set(dns.TypeNS).Exists() {
			return nil, fmt.Errorf("%s has a DS record and no delegation: add its NS records, or remove it", name)
		}
		z.Load(name[len(apex):], node)
	}
	return z, nil
}

type reader struct {
	empty *zone.Zone
	edit  *zone.Edit
	sizes map[dnsname.Name]int
	soa   string

	origin, owner        dnsname.Name
	ttl                  uint32
	hasTTL, hasDirective bool
}

func (r *reader) take(e entry) (err error) {
	first := e.words[0]
	switch {
	case first[0] == '#' || strings.HasPrefix(first, "//"):
		return errors.New("a comment in a zone file starts with a semicolon")
	case first[0] != '$':
		return r.takeRecord(e)
	case len(e.words) == 2 && strings.EqualFold(first, "$ORIGIN"):
		r.origin, err = parseName(e.words[1], r.origin)
	case len(e.words) == 2 && strings.EqualFold(first, "$TTL"):
		r.ttl, err = parseTTL(e.words[1])
		r.hasTTL, r.hasDirective = true, true
	default:
		return errors.New("the only directives are $ORIGIN NAME and $TTL TIME: write the records out")
	}
	return err
}

func (r *reader) takeRecord(e entry) error {
	rr, err := r.parseRecord(e)
	if err != nil {
		return err
	}
	if r.empty.InHead(rr.Owner, rr.Type) {
		if rr.Type == dns.TypeSOA {
			r.soa = rr.Data
		}
		return nil
	}
	notes, err := parseNotes(e.comments)
	switch {
	case err != nil:
		return err
	case notes.Derived && rr.Type != dns.TypePTR:
		return errors.New("only a PTR can be derived: remove the comment")
	case !notes.Derived: // turning auto_ptr on is not held to the limit
		if r.sizes[rr.Owner] += 12 + len(rr.Data); r.sizes[rr.Owner] > update.MaxNameBytes {
			return fmt.Errorf("%s has over %d bytes of records: spread them over more names", rr.Owner, update.MaxNameBytes)
		}
	}
	if err := update.Insert(r.edit, r.empty.Apex(), rr, notes.Expires); err != nil {
		return err
	}
	if notes.Data = rr.Data; notes.Derived {
		r.edit.At(rr.Owner).Put(rr.Type, rr.TTL, notes)
	}
	return nil
}

// parseRecord gives a record with no TTL that of $TTL (RFC 2308 §4), or else the last one that was stated. As in BIND,
// an SOA that has neither takes its own last field, which then stands for $TTL.
func (r *reader) parseRecord(e entry) (rr zone.RR, err error) {
	words := e.words
	if !e.indented {
		if r.owner, err = parseName(words[0], r.origin); err != nil {
			return rr, err
		}
		if apex := r.empty.Apex(); r.owner.Within(apex+apex) && words[0] != "@" && !dns.IsFqdn(words[0]) {
			return rr, fmt.Errorf("%s has the zone's name twice: end a full name with a dot", r.owner)
		}
		words = words[1:]
	} else if r.owner == dnsname.Root {
		return rr, errors.New("the first record has no name: a name starts at the left edge")
	}
	rr.Owner, rr.TTL = r.owner, r.ttl
	stated := false
	for ; len(words) > 0; words = words[1:] {
		if c := words[0][0]; '0' <= c && c <= '9' && !stated {
			if rr.TTL, err = parseTTL(words[0]); err != nil {
				return rr, err
			}
			stated = true
		} else if !strings.EqualFold(words[0], "IN") {
			break
		}
	}
	if len(words) == 0 {
		return rr, errors.New("the record has no type: it reads NAME [TTL] [IN] TYPE DATA")
	}
	if rr.Type, err = parseType(words[0]); err != nil {
		return rr, err
	}
	if rr.Data, err = parseData(rr.Type, words[1:], r.origin); err != nil {
		return rr, fmt.Errorf("%s %s: %w", rr.Owner, dns.Type(rr.Type), err)
	}
	if !stated && !r.hasTTL {
		if rr.Type != dns.TypeSOA {
			return rr, errors.New("the record has no TTL: give it one, or put $TTL above it")
		}
		rr.TTL = min(binary.BigEndian.Uint32([]byte(rr.Data[len(rr.Data)-4:])), math.MaxInt32)
		r.ttl, r.hasTTL, r.hasDirective = rr.TTL, true, true
	}
	if !r.hasDirective {
		r.ttl, r.hasTTL = rr.TTL, true
	}
	return rr, nil
}
