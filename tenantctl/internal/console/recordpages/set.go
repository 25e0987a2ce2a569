package recordpages

import (
	"errors"
	"fmt"
	"strings"

	"github.com/miekg/dns"

	"github.com/tenantzone/tenantzone/internal/dnsname"
	"github.com/tenantzone/tenantzone/internal/fault"
	"github.com/tenantzone/tenantzone/internal/records"
	"github.com/tenantzone/tenantzone/internal/textfile"
	"github.com/tenantzone/tenantzone/internal/zonefile"
	"github.com/tenantzone/tenantzone/tenantctl/internal/console/web"
)

// This file has what the forms that add, edit and delete share.

// setName says which set a page is about. Its names are full.
type setName struct {
	zone, name string
	rrtype     uint16
}

func (s setName) String() string { return setTitle(s.name, s.rrtype) }

func setTitle(name string, rrtype uint16) string {
	return withoutDot(name) + " " + dns.Type(rrtype).String()
}

func (r request) setURL(path string, s setName) string {
	return r.URL(path, "zone", s.zone, "name", s.name, "type", dns.Type(s.rrtype).String())
}

// setInURL returns the set that setURL named, if it is the visitor's to change.
func (r request) setInURL() (setName, error) {
	zone, err := r.zone(r.Query("zone"))
	if err != nil {
		return setName{}, err
	}
	name, nameErr := dnsname.Parse(r.Query("name"))
	rrtype, typeErr := records.ParseType(r.Query("type"))
	if nameErr != nil || typeErr != nil || !dns.IsSubDomain(zone, name.String()) {
		return setName{}, web.NotFound("This address names no records of %s.", withoutDot(zone))
	}
	s := setName{zone, name.String(), rrtype}
	if err := r.checkShare(s.name, s.rrtype); err != nil {
		return s, web.Forbidden("%v", err)
	}
	if zonefile.ServersOwn(s.zone, s.name, s.rrtype) {
		return s, web.Forbidden("The server keeps %s itself. Ask the operator if it must change.", s)
	}
	return s, nil
}

// readSet fails for a set that has no records.
func (r request) readSet(s setName) ([]dns.RR, error) {
	set, err := r.publisher.ReadSet(r.Context(), s.zone, s.name, s.rrtype)
	if err == nil && len(set) == 0 {
		return nil, web.NotFound("There are no records %s. If somebody has deleted them, the history says who.", s)
	}
	return set, err
}

// revision makes an operation of the fields values, ttl and ptr, and refuses those that cannot be read.
func (r request) revision(s setName) records.Revise {
	values := records.Values{Name: s.name, Type: s.rrtype, TTL: records.KeepTTL, PTR: r.Form.Checked("ptr")}
	for _, line := range textfile.Lines(textfile.Decode([]byte(r.Form.Get("values")))) {
		if value := strings.TrimSpace(line); value != "" {
			values.Data = append(values.Data, value)
		}
	}
	if len(values.Data) == 0 {
		r.Form.Refuse("values", fault.Usage("give at least one value"))
	}
	if text := r.Form.Get("ttl"); text != "" {
		ttl, err := zonefile.ParseTTL(text)
		r.Form.Refuse("ttl", err)
		if err == nil {
			values.TTL = ttl
		}
	}
	return records.Revise{Values: values, Zone: s.zone}
}

// try makes a dry run, and refuses the field that stands in its way. A set that another has changed is no field's fault.
func (r request) try(revise records.Revise) (records.Result, *records.StaleError) {
	plan, err := revise.Apply(r.Context(), r.publisher, true)
	for _, c := range plan.Changes {
		if c.Action == records.Added && c.Name != revise.Name {
			r.Form.Refuse("ptr", r.checkShare(c.Name, dns.TypePTR))
		}
	}
	return plan, r.refuse(revise, err)
}

// save carries out what try has let pass.
func (r request) save(revise records.Revise) (records.Result, *records.StaleError) {
	result, err := revise.Apply(r.Context(), r.publisher, false)
	if err != nil && len(result.Changes) > 0 {
		r.Form.Refuse("", partlyDone(result, err))
		return result, nil
	}
	return result, r.refuse(revise, err)
}

func partlyDone(result records.Result, err error) error {
	return fault.Refused("This stopped after %s, which the history shows and can undo. %s",
		web.Count(len(result.Changes), "change"), web.Explain(err))
}

// refuse puts an operation's error beside the field that it is about, or returns it if the set is stale.
func (r request) refuse(revise records.Revise, err error) *records.StaleError {
	stale, isStale := errors.AsType[*records.StaleError](err)
	conflict, isConflict := errors.AsType[*records.ConflictError](err)
	switch {
	case isStale:
		return stale
	case isConflict && conflict.Name != revise.Name, revise.PTR && errors.Is(err, records.ErrNoZone):
		r.Form.Refuse("ptr", err)
	case isConflict && revise.Seen == "":
		r.Form.Refuse("name", inConsoleWords(conflict))
	case isConflict:
		r.Form.Refuse("values", inConsoleWords(conflict))
	default:
		r.Form.Refuse("values", err)
	}
	return nil
}

// inConsoleWords takes out the advice that is for the command line.
func inConsoleWords(err error) error {
	return fault.Refused("%s", strings.ReplaceAll(err.Error(), "`dns set` replaces it", "edit that record instead"))
}

// describe says in a sentence what a plan does.
func describe(plan records.Result) string {
	const most = 4
	verbs := map[records.Action]string{records.Added: "adds", records.Removed: "removes"}
	var parts []string
	retimed := false
	for _, c := range plan.Changes {
		switch {
		case c.Action != records.Retimed:
			parts = append(parts, fmt.Sprintf("%s %s %s %.80s", verbs[c.Action], withoutDot(c.Name), c.Type, c.Data))
		case !retimed:
			retimed = true
			parts = append(parts, fmt.Sprintf("gives the whole set the TTL %d", c.TTL))
		}
	}
	if len(parts) == 0 {
		return "This changes nothing: the records are like that already."
	}
	if len(parts) > most {
		parts = append(parts[:most], "and makes "+web.Count(len(parts)-most, "more change"))
	}
	return "This " + strings.Join(parts, "; ")
}
