package route53

import (
	"context"
	"fmt"
	"math"
	"slices"

	"github.com/aws/aws-sdk-go-v2/aws"
	sdk "github.com/aws/aws-sdk-go-v2/service/route53"
	"github.com/aws/aws-sdk-go-v2/service/route53/types"
	"github.com/miekg/dns"

	"github.com/tenantzone/tenantzone/api/rrtype"
	"github.com/tenantzone/tenantzone/internal/backend"
	"github.com/tenantzone/tenantzone/internal/fault"
	"github.com/tenantzone/tenantzone/internal/zonefile"
)

type setKey struct {
	name       string
	recordType uint16
}

func (k setKey) String() string { return k.name + " " + rrtype.Type(k.recordType).String() }

// listedSet is a set as the service spells it. A DELETE must repeat that spelling, as 2001:0db8::1 or a name with no final dot.
type listedSet struct {
	name string
	// values has the spellings of each record, by its text in a zone file. A set can have one record in two spellings.
	values map[string][]string
}

// position is where a page starts. The identifier tells apart the sets of a routing policy, which share a name and a type.
type position struct {
	name, identifier string
	recordType       types.RRType
}

// List implements backend.Backend.
func (b *Backend) List(ctx context.Context, zone string) (backend.Listing, error) {
	hosted, err := b.hosted(ctx, zone)
	if err != nil {
		return backend.Listing{}, err
	}
	reader := zoneReader{zone: dns.CanonicalName(zone), listed: map[setKey]listedSet{}, foreign: map[setKey]bool{}}
	followed := map[position]bool{}
	input := &sdk.ListResourceRecordSetsInput{HostedZoneId: &hosted.id}
	for {
		page, err := b.setsPage(ctx, input, followed)
		if err != nil {
			return backend.Listing{}, err
		}
		for _, set := range page.ResourceRecordSets {
			err = reader.add(set)
			if err != nil {
				return backend.Listing{}, fmt.Errorf("the listing of %s at Route 53: %w", zone, err)
			}
		}
		if !page.IsTruncated {
			break
		}
		input.StartRecordName = page.NextRecordName
		input.StartRecordType = page.NextRecordType
		input.StartRecordIdentifier = page.NextRecordIdentifier
		followed[nextPosition(page)] = true
	}
	if !reader.sawSOA {
		return backend.Listing{}, fault.Unavailable("Route 53's listing of %s has no SOA, so it is not the whole zone: try again", zone)
	}
	b.listed[hosted.id] = reader.listed
	return reader.finish(hosted), nil
}

func nextPosition(page *sdk.ListResourceRecordSetsOutput) position {
	return position{aws.ToString(page.NextRecordName), aws.ToString(page.NextRecordIdentifier), page.NextRecordType}
}

// setsPage returns a whole page. If it is truncated, it leads to a position that is not among those already followed.
func (b *Backend) setsPage(ctx context.Context, input *sdk.ListResourceRecordSetsInput, followed map[position]bool) (
	page *sdk.ListResourceRecordSetsOutput, err error,
) {
	_, err = b.request(ctx, "ListResourceRecordSets", func(ctx context.Context) error {
		page, err = b.client.ListResourceRecordSets(ctx, input)
		if err != nil {
			return err
		}
		next := nextPosition(page)
		return checkPage(page.MaxItems, page.IsTruncated, next.name != "" && next.recordType != "" && !followed[next])
	})
	return page, err
}

// zoneReader sorts the sets of a listing into those that plain records describe, and the rest.
type zoneReader struct {
	zone    string
	listing backend.Listing
	listed  map[setKey]listedSet
	foreign map[setKey]bool
	budget  zonefile.Budget
	sawSOA  bool
}

func (r *zoneReader) add(set types.ResourceRecordSet) error {
	name, err := parseName(aws.ToString(set.Name))
	if err != nil {
		return err
	}
	recordType, known := rrtype.Parse(string(set.Type))
	key := setKey{name, uint16(recordType)}
	r.sawSOA = r.sawSOA || key.recordType == dns.TypeSOA
	what := whatIsForeign(set)
	if !known {
		what = fmt.Sprintf("of the unknown type %.20q", set.Type)
	}
	if what != "" {
		r.addForeign(key, what)
		return nil
	}

	values := map[string][]string{}
	var records []dns.RR
	for _, record := range set.ResourceRecords {
		value := aws.ToString(record.Value)
		rr, err := parseValue(key, uint32(*set.TTL), value)
		if err != nil {
			r.addForeign(key, fmt.Sprintf("one whose value %.80q cannot be read", value))
			return nil //nolint:nilerr // One odd set must not stop the work on all the others.
		}
		err = r.budget.Add(r.zone, rr)
		if err != nil {
			return err
		}
		text := zonefile.Text(rr)
		if values[text] == nil {
			records = append(records, rr)
		}
		values[text] = append(values[text], value)
	}
	r.listed[key] = listedSet{name: *set.Name, values: values}
	r.listing.Records = append(r.listing.Records, records...)
	return nil
}

func (r *zoneReader) addForeign(key setKey, what string) {
	if !r.foreign[key] {
		r.listing.Foreign = append(r.listing.Foreign, backend.Foreign{Name: key.name, Type: key.recordType, What: what})
	}
	r.foreign[key] = true
}

func (r *zoneReader) finish(hosted hostedZone) backend.Listing {
	r.listing.Records = slices.DeleteFunc(r.listing.Records, func(rr dns.RR) bool {
		return r.foreign[setKey{rr.Header().Name, rr.Header().Rrtype}]
	})
	// Only a VPC's resolver answers for a private zone. Its NS records name hosts that do not.
	if hosted.private {
		return r.listing
	}
	for _, rr := range r.listing.Records {
		if ns, ok := rr.(*dns.NS); ok && ns.Hdr.Name == r.zone {
			r.listing.NameServers = append(r.listing.NameServers, dns.CanonicalName(ns.Ns))
		}
	}
	return r.listing
}

// whatIsForeign returns "" for a set of plain records.
func whatIsForeign(set types.ResourceRecordSet) string {
	switch {
	case set.TrafficPolicyInstanceId != nil:
		return "made by a traffic policy"
	case set.SetIdentifier != nil: // Every routing policy needs one, so this also finds those that the SDK does not know yet.
		return "under a routing policy"
	case set.AliasTarget != nil:
		return "an alias"
	case set.HealthCheckId != nil:
		return "tied to a health check"
	case len(set.ResourceRecords) == 0 || set.TTL == nil || *set.TTL < 0 || *set.TTL > math.MaxInt32:
		return "not made of plain records"
	}
	return ""
}
