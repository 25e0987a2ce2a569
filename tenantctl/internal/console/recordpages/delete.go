package recordpages

import (
	"errors"
	"net/url"

	"github.com/miekg/dns"

	"github.com/tenantzone/tenantzone/internal/fault"
	"github.com/tenantzone/tenantzone/internal/records"
	"github.com/tenantzone/tenantzone/tenantctl/internal/console/web"
)

func deletion(s setName, seen string) records.Revise {
	return records.Revise{Values: records.Values{Name: s.name, Type: s.rrtype, TTL: records.KeepTTL}, Zone: s.zone, Seen: seen}
}

func confirmDelete(r request) error {
	s, err := r.setInURL()
	if err != nil {
		return err
	}
	set, err := r.readSet(s)
	if err != nil {
		return err
	}
	seen := records.Version(set)
	plan, err := deletion(s, seen).Apply(r.Context(), r.publisher, true)
	if _, stale := errors.AsType[*records.StaleError](err); stale {
		return fault.Refused("%w", err)
	}
	if err != nil {
		return err
	}
	question := web.Confirmation{
		Title:  "Delete " + s.String() + "?",
		Text:   "These records go at once, though resolvers may remember them for their TTL. The history can undo it.",
		Button: "Delete records", Hidden: url.Values{"seen": {seen}}, Cancel: r.URL("/records"),
	}
	for _, c := range plan.Changes {
		question.Losses = append(question.Losses, c.Record.String())
	}
	_, isAddress := records.AddressOf(set[0])
	if isAddress && r.publisher.AutoPTR {
		question.Losses = append(question.Losses, "The PTR records that the server keeps for these addresses")
	}
	if s.rrtype == dns.TypeNS {
		question.Losses = append(question.Losses, "The delegation of every name at and below "+withoutDot(s.name)+", with its DS records")
	}
	return r.Confirm(question)
}

func deleteSet(r request) error {
	s, err := r.setInURL()
	if err != nil {
		return err
	}
	seen, err := r.seen()
	if err != nil {
		return err
	}
	result, err := deletion(s, seen).Apply(r.Context(), r.publisher, false)
	_, stale := errors.AsType[*records.StaleError](err)
	switch {
	case err != nil && len(result.Changes) > 0:
		return partlyDone(result, err)
	case stale:
		r.Form.Refuse("", fault.Refused("Somebody else has changed these records, so nothing was deleted. This is what they are now."))
		return confirmDelete(r)
	case err != nil:
		return err
	}
	return r.Redirect(r.URL("/records"), "Deleted "+s.String()+".")
}
