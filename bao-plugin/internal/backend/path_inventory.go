package backend

import (
	"context"
	"strconv"

	"github.com/openbao/openbao/sdk/v2/framework"
	"github.com/openbao/openbao/sdk/v2/logical"

	"github.com/tenantzone/tenantzone/bao-plugin/internal/certificates"
	"github.com/tenantzone/tenantzone/bao-plugin/internal/profile"
	"github.com/tenantzone/tenantzone/bao-plugin/internal/refusal"
	"github.com/tenantzone/tenantzone/bao-plugin/internal/tenancy"
)

// inventoryPaths serves a tenant's inventory.
type inventoryPaths struct {
	sessions  sessions
	inventory *certificates.Inventory
}

func (p inventoryPaths) routes() []route {
	takes := fields{
		"group": field(framework.TypeString, "current for those that are neither replaced nor revoked, or replaced, or revoked. "+
			"The default is all."),
		"search":      field(framework.TypeString, "A part of a name, of a URI, of an address, of the serial number, or of who asked."),
		"ends_from":   field(framework.TypeString, "Only those that end at or after this time, in Unix seconds."),
		"ends_before": field(framework.TypeString, "Only those that end before this time, in Unix seconds."),
		"offset":      field(framework.TypeInt, "How many of those that match to pass over."),
		"limit":       field(framework.TypeInt, "The most certificates to return. The default, and the most, is 1,000."),
	}
	returns := fields{
		"keys": field(framework.TypeStringSlice, "The serial numbers, the soonest to end first."),
		"key_info": field(framework.TypeMap, "For each serial number, what certs/<serial> returns, "+
			"without the certificate and with renew_at."),
		"total":       field(framework.TypeInt, "How many certificates match."),
		"ended_count": field(framework.TypeInt, "How many of all the tenant's current certificates have expired."),
		"due_count":   field(framework.TypeInt, "How many of the others are past their renew_at."),
		"days": field(framework.TypeSlice, "The days on which those others end. "+
			"Each has its start in UTC, in Unix seconds, and a count."),
	}
	var routes []route
	for _, prefix := range tenantPrefixes {
		routes = append(routes, route{
			pattern:  prefix.pattern + "/inventory",
			name:     prefix.name + "-inventory",
			segments: prefix.segments,
			synopsis: "A search of a tenant's certificates, and when they end.",
			help:     "Returns a page of those that match, the soonest to end first, and counts the current ones by the day of their end.",
			operations: operations{logical.ReadOperation: {
				summary: "Search a tenant's certificates.", takes: takes, returns: returns,
				handle: p.sessions.forAdministrators(prefix, p.readInventory),
			}},
		})
	}
	return routes
}

func (p inventoryPaths) readInventory(ctx context.Context, c *call, session *tenancy.Session) (*logical.Response, error) {
	var query certificates.Query
	set(c, "group", &query.Group, certificates.ParseGroup)
	set(c, "search", &query.Search, verbatim)
	set(c, "ends_from", &query.EndsFrom, parseUnixTime)
	set(c, "ends_before", &query.EndsBefore, parseUnixTime)
	setNumber(c, "offset", &query.Offset)
	setNumber(c, "limit", &query.Limit)
	if c.err != nil {
		return nil, c.err
	}
	if query.Limit == 0 || query.Limit > maxSitePage {
		query.Limit = maxSitePage
	}
	selection, err := p.inventory.Browse(ctx, session.Tenant.ID, query, session.Config)
	if err != nil {
		return nil, err
	}
	keys, info := make([]string, len(selection.Page)), make(map[string]any, len(selection.Page))
	for i, status := range selection.Page {
		data := statusData(status)
		data["renew_at"] = profile.RenewAt(session.Config, status.IssuedAt, status.Leaf.NotAfter).Unix()
		keys[i] = profile.Serial(status.Leaf.SerialNumber)
		info[keys[i]] = data
	}
	return &logical.Response{Data: map[string]any{
		"keys": keys, "key_info": info, "total": selection.Total,
		"ended_count": selection.Ended, "due_count": selection.Due, "days": append([]certificates.Day{}, selection.Days...),
	}}, nil
}

// parseUnixTime is not left to setNumber, whose range ends in 2038.
func parseUnixTime(text string) (int64, error) {
	seconds, err := strconv.ParseInt(text, 10, 64)
	if err != nil || seconds < 0 {
		return 0, refusal.Invalid("%s is not a time: give the seconds since 1970, as date +%%s prints them", refusal.Quote(text))
	}
	return seconds, nil
}
