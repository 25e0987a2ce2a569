package recordpages

import (
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/miekg/dns"

	"github.com/tenantzone/tenantzone/internal/records"
	"github.com/tenantzone/tenantzone/internal/zonefile"
	"github.com/tenantzone/tenantzone/tenantctl/internal/console/web"
)

var listPage = web.MustParse(templates, nil, "templates/list.html")

// valuesInRow is how many of a set's records the list shows. Its form has them all.
const valuesInRow = 6

type listData struct {
	Zones []web.Option
	Types []string
	Rows  []row
	Pager web.Pager
	// Records counts those that match, on all pages.
	Records int
	// Filtered means that the URL leaves something out. Fresh means that the zones have only what the server keeps.
	Filtered, Fresh bool
	Share           string
	// Pool is set if the tenant has others too.
	Pool string
	// Pending are the zones that the DNS server does not have yet.
	Pending []string
}

// row is a set as the list shows it. Its name is Label followed by Suffix.
type row struct {
	Label, Suffix, Type string
	TTL                 uint32
	Values              []value
	More                int
	Kept                bool
	// Edit and Delete are URLs, or empty if the visitor cannot change the set.
	Edit, Delete string
}

type value struct {
	Text      string
	Kept      bool
	ExpiresAt time.Time
}

// listedSet is the records of one name and type.
type listedSet struct {
	setName
	members []records.Listed
}

func (s listedSet) isKept() bool {
	return !slices.ContainsFunc(s.members, func(r records.Listed) bool { return !r.Kept })
}

// filter is what the list's URL asks for. An empty field allows all.
type filter struct{ search, rrtype, madeBy string }

func (f filter) matches(s listedSet) bool {
	switch {
	case f.rrtype != "" && f.rrtype != dns.Type(s.rrtype).String():
		return false
	case f.madeBy != "" && (f.madeBy == "server") != s.isKept():
		return false
	}
	return strings.Contains(s.name, f.search) || slices.ContainsFunc(s.members, f.matchesValue)
}

func (f filter) matchesValue(r records.Listed) bool {
	if r.Header().Rrtype == dns.TypeTXT {
		return strings.Contains(strings.ToLower(records.Line(r.RR)), f.search)
	}
	return strings.Contains(strings.ToLower(zonefile.Text(r.RR)), f.search)
}

func list(r request) error {
	sets, pending, err := r.readSets()
	if err != nil {
		return err
	}
	wanted := filter{strings.ToLower(r.Query("q")), strings.ToUpper(r.Query("type")), r.Query("by")}
	data := listData{Zones: r.zoneOptions(), Share: r.share(), Filtered: wanted != filter{} || r.Query("zone") != ""}
	data.Fresh = !data.Filtered && !slices.ContainsFunc(sets, func(s listedSet) bool { return !s.isKept() })
	data.Types, data.Pending = typesAmong(sets), pending
	if len(r.Tenant.Pools) > 1 {
		data.Pool = r.key.Pool
	}

	sets = slices.DeleteFunc(sets, func(s listedSet) bool { return !wanted.matches(s) })
	for _, s := range sets {
		data.Records += len(s.members)
	}
	sets, data.Pager = web.Paginate(r.Request, sets)
	for _, s := range sets {
		data.Rows = append(data.Rows, r.rowOf(s, wanted))
	}
	return r.Render(listPage, "Records", data)
}

// readSets returns the sets of the zone in the URL, or of all zones. It passes over those that the DNS server does not have
// yet, since it learns of a new zone only at its next poll.
func (r request) readSets() (sets []listedSet, pending []string, err error) {
	zones := r.publisher.Zones
	if named := r.Query("zone"); named != "" {
		zone, err := r.zone(named)
		if err != nil {
			return nil, nil, err
		}
		zones = []string{zone}
	}
	for _, zone := range zones {
		all, err := r.publisher.Browse(r.Context(), zone)
		if err != nil && strings.Contains(err.Error(), "is not a zone of key") {
			pending = append(pending, withoutDot(zone))
			continue
		}
		if err != nil {
			return nil, nil, err
		}
		for _, record := range all {
			at := setName{zone, record.Header().Name, record.Header().Rrtype}
			if at.rrtype == dns.TypeNS && slices.Contains(r.publisher.Zones, at.name) {
				record.Kept = true // The delegation of a child zone is stored like the tenant's records, but follows the pool.
			}
			if len(sets) == 0 || sets[len(sets)-1].setName != at {
				sets = append(sets, listedSet{setName: at})
			}
			last := &sets[len(sets)-1]
			last.members = append(last.members, record)
		}
	}
	return sets, pending, nil
}

// typesAmong returns the types to filter by: the usual ones, and any other that the sets have.
func typesAmong(sets []listedSet) []string {
	types := map[string]bool{}
	for _, name := range usualTypes {
		types[name] = true
	}
	for _, s := range sets {
		types[dns.Type(s.rrtype).String()] = true
	}
	return slices.Sorted(maps.Keys(types))
}

func (r request) rowOf(s listedSet, wanted filter) row {
	shown := row{Label: withoutDot(s.name), Type: dns.Type(s.rrtype).String(), TTL: s.members[0].Header().Ttl, Kept: s.isKept()}
	if label, below := strings.CutSuffix(s.name, "."+s.zone); below {
		shown.Label, shown.Suffix = label, "."+withoutDot(s.zone)
	}
	members := s.members
	if len(members) > valuesInRow {
		// What was searched for comes first, so that it is not among those that are left out.
		found := slices.DeleteFunc(slices.Clone(members), func(r records.Listed) bool { return !wanted.matchesValue(r) })
		others := slices.DeleteFunc(slices.Clone(members), wanted.matchesValue)
		members = slices.Concat(found, others)[:valuesInRow]
		shown.More = len(s.members) - valuesInRow
	}
	for _, member := range members {
		shown.Values = append(shown.Values, value{records.Line(member.RR), member.Kept && !shown.Kept, member.ExpiresAt})
	}
	if !shown.Kept && r.checkShare(s.name, s.rrtype) == nil {
		shown.Edit, shown.Delete = r.setURL("/records/edit", s.setName), r.setURL("/records/delete", s.setName)
	}
	return shown
}
