package recordpages

import (
	"errors"
	"net/http"
	"slices"
	"strconv"
	"strings"

	"github.com/miekg/dns"

	"github.com/tenantzone/tenantzone/internal/fault"
	"github.com/tenantzone/tenantzone/internal/records"
	"github.com/tenantzone/tenantzone/tenantctl/internal/console/web"
)

var editPage = web.MustParse(templates, nil, "templates/edit.html", "templates/fields.html")

type editData struct {
	Name, Type string
	// These are URLs.
	Action, Check, Delete, History string
	// Theirs is set if somebody else has changed the set since the form was filled in.
	Theirs *theirVersion
}

// theirVersion has no Values if the set was deleted.
type theirVersion struct {
	Values []string
	TTL    uint32
}

func showEdit(r request) error {
	s, err := r.setInURL()
	if err != nil {
		return err
	}
	set, err := r.readSet(s)
	if err != nil {
		return err
	}
	hasPTR, err := r.hasPTR(set)
	if err != nil {
		return err
	}
	r.Form.Set("values", strings.Join(linesOf(set), "\n"))
	r.Form.Set("ttl", strconv.FormatUint(uint64(set[0].Header().Ttl), 10))
	r.Form.Set("seen", records.Version(set))
	r.Form.SetChecked("ptr", hasPTR) // An address that goes takes its PTR along, so the one that replaces it needs one.
	return r.Render(editPage, "Edit records", r.editData(s))
}

func (r request) editData(s setName) editData {
	return editData{
		Name: withoutDot(s.name), Type: dns.Type(s.rrtype).String(),
		Action: r.setURL("/records/edit", s), Check: r.setURL("/records/edit/check", s), Delete: r.setURL("/records/delete", s),
		History: r.URL("/history", "name", s.name),
	}
}

func linesOf(set []dns.RR) []string {
	lines := make([]string, len(set))
	for i, rr := range set {
		lines[i] = records.Line(rr)
	}
	return lines
}

// hasPTR reports whether one of a set's addresses has a PTR of the tenant's own that leads back to it.
func (r request) hasPTR(set []dns.RR) (bool, error) {
	zones := r.publisher.Read(r.Context())
	for _, rr := range set {
		addr, isAddress := records.AddressOf(rr)
		if !isAddress || r.publisher.AutoPTR {
			return false, nil
		}
		owner, err := zones.FindPTRName(addr)
		if errors.Is(err, records.ErrNoZone) {
			continue
		}
		if err != nil {
			return false, err
		}
		pointers, err := zones.Get(owner, dns.TypePTR)
		if err != nil {
			return false, err
		}
		leadsBack := func(line string) bool { return strings.EqualFold(line, rr.Header().Name) }
		if slices.ContainsFunc(linesOf(pointers), leadsBack) {
			return true, nil
		}
	}
	return false, nil
}

// editRevision reads the form of an edit.
func (r request) editRevision() (setName, records.Revise, error) {
	s, err := r.setInURL()
	if err != nil {
		return s, records.Revise{}, err
	}
	r.resolveTargetsIn(s.zone)
	revise := r.revision(s)
	revise.Seen, err = r.seen()
	return s, revise, err
}

// seen returns the version of the set that the visitor's form was made from.
func (r request) seen() (string, error) {
	if r.Form.Get("seen") == "" {
		return "", fault.Usage("the form does not say which version of the records it was made from: open it again")
	}
	return r.Form.Get("seen"), nil
}

func checkEdit(r request) error {
	_, revise, err := r.editRevision()
	if err != nil {
		return err
	}
	plan, stale := r.try(revise)
	switch {
	case stale != nil:
		return r.AnswerCheck("Somebody else has just changed these records. Save shows you their version before it replaces anything.")
	case !r.Form.OK():
		return r.AnswerCheck("")
	}
	return r.AnswerCheck(describe(plan))
}

func edit(r request) error {
	s, revise, err := r.editRevision()
	if err != nil {
		return err
	}
	_, stale := r.try(revise)
	if stale == nil && r.Form.OK() {
		_, stale = r.save(revise)
	}
	data := r.editData(s)
	switch {
	case stale != nil:
		data.Theirs = &theirVersion{Values: linesOf(stale.Now)}
		if len(stale.Now) > 0 {
			data.Theirs.TTL = stale.Now[0].Header().Ttl
		}
		r.Form.Set("seen", records.Version(stale.Now)) // The visitor now sees that version, and may replace it.
		return r.RenderStatus(http.StatusConflict, editPage, "Edit records", data)
	case !r.Form.OK():
		return r.Render(editPage, "Edit records", data)
	}
	return r.Redirect(r.URL("/records", "q", withoutDot(s.name)), "Saved "+s.String()+".")
}
