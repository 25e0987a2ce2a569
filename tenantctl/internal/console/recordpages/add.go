package recordpages

import (
	"net/netip"
	"slices"
	"strings"

	"github.com/miekg/dns"

	"github.com/tenantzone/tenantzone/internal/dnsname"
	"github.com/tenantzone/tenantzone/internal/fault"
	"github.com/tenantzone/tenantzone/internal/records"
	"github.com/tenantzone/tenantzone/internal/reverse"
	"github.com/tenantzone/tenantzone/tenantctl/internal/console/web"
)

var addPage = web.MustParse(templates, nil, "templates/add.html", "templates/fields.html")

// usualTypes are those that the form offers. An import takes any other.
var usualTypes = strings.Fields("A AAAA CNAME TXT MX SRV PTR NS CAA HTTPS SVCB SSHFP TLSA DS DNAME NAPTR")

type addData struct {
	Zones []web.Option
	Types []string
	Share string
}

func showAdd(r request) error {
	data := addData{Zones: r.zoneOptions(), Types: usualTypes, Share: r.share()}
	if len(r.key.Types) > 0 {
		data.Types = r.key.Types
	}
	return r.Render(addPage, "Add a record", data)
}

func checkAdd(r request) error {
	_, plan := r.tryAdd()
	if !r.Form.OK() {
		return r.AnswerCheck("")
	}
	return r.AnswerCheck(describe(plan))
}

func add(r request) error {
	revise, _ := r.tryAdd()
	if !r.Form.OK() {
		return showAdd(r)
	}
	result, _ := r.save(revise)
	if !r.Form.OK() {
		return showAdd(r)
	}
	message := "Added " + setTitle(revise.Name, revise.Type) + "."
	if len(result.Changes) == 0 {
		message = setTitle(revise.Name, revise.Type) + " was there already."
	}
	return r.Redirect(r.URL("/records", "q", withoutDot(revise.Name)), message)
}

// tryAdd reads the form, and refuses each field that is wrong.
func (r request) tryAdd() (records.Revise, records.Result) {
	rrtype, err := records.ParseType(r.Form.Get("type"))
	r.Form.Refuse("type", err)
	name, err := r.fullName(rrtype)
	r.Form.Refuse("name", err)
	if r.Form.OK() {
		field := "name"
		if !r.scope.HasType(rrtype) {
			field = "type"
		}
		r.Form.Refuse(field, r.checkShare(name, rrtype))
	}
	named := r.Form.OK()
	zone, _ := r.publisher.ZoneOf(name)
	revise := r.revision(setName{zone, name, rrtype})
	if !named {
		return revise, records.Result{}
	}
	r.resolveTargetsIn(zone)
	plan, _ := r.try(revise)
	return revise, plan
}

// fullName reads the field name, which is full or lies in the chosen zone. A PTR can also be named by its address.
func (r request) fullName(rrtype uint16) (string, error) {
	zone, err := r.zone(r.Form.Get("zone"))
	if err != nil {
		return "", err
	}
	text := r.Form.Get("name")
	if text == "" {
		return "", fault.Usage("give a name, or @ for the zone itself")
	}
	addr, err := netip.ParseAddr(text)
	if err == nil && rrtype == dns.TypePTR {
		text = r.publisher.ReverseName(addr)
	}
	inZone := *r.publisher
	inZone.Zones = withFirst(zone, inZone.Zones)
	return inZone.Name(text)
}

// resolveTargetsIn makes a relative target lie in the zone of its record. That of a PTR stays in the tenant's own zone.
func (r request) resolveTargetsIn(zone string) {
	apex, _ := dnsname.Parse(zone) // It is one of the key's zones, and so a name.
	if !reverse.InTree(apex) {
		r.publisher.Zones = withFirst(zone, r.publisher.Zones)
	}
}

func withFirst(zone string, zones []string) []string {
	others := slices.DeleteFunc(slices.Clone(zones), func(other string) bool { return other == zone })
	return append([]string{zone}, others...)
}
