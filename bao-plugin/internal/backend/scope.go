package backend

import (
	"github.com/tenantzone/tenantzone/api/rrtype"
	"github.com/tenantzone/tenantzone/api/scope"
	"github.com/tenantzone/tenantzone/bao-plugin/internal/refusal"
	"github.com/tenantzone/tenantzone/bao-plugin/internal/site"
)

func setScope(c *call, tenant site.Tenant, names *[]scope.Entry, types *[]rrtype.Type) {
	setNames(c, tenant, names)
	setList(c, "types", types, parseType)
}

func setNames(c *call, tenant site.Tenant, names *[]scope.Entry) {
	zones := texts(tenant.Zones())
	setList(c, "names", names, func(text string) (scope.Entry, error) { return parseEntry(text, zones) })
}

func parseEntry(text string, zones []string) (scope.Entry, error) {
	entry, err := scope.ParseEntry(text, zones)
	if err != nil {
		return entry, refusal.Invalid("%s %v", refusal.Quote(text), err)
	}
	return entry, nil
}

func parseType(text string) (rrtype.Type, error) {
	t, known := rrtype.Parse(text)
	switch {
	case !known:
		return 0, refusal.Invalid("%s is not a record type: give names such as A,AAAA,TXT, or a number as in TYPE65280",
			refusal.Quote(text))
	case !t.Storable():
		return 0, refusal.Invalid("no record in a zone has type %s: name the types to allow, or leave types empty for all", t)
	}
	return t, nil
}
