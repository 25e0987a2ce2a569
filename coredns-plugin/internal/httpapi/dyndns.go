package httpapi

import (
	"cmp"
	"io"
	"net/http"
	"net/netip"
	"slices"
	"strconv"
	"strings"

	"github.com/miekg/dns"

	"github.com/tenantzone/tenantzone/coredns-plugin/internal/refusal"
	"github.com/tenantzone/tenantzone/coredns-plugin/internal/zone"
)

const (
	// dynTTL is for a new record set. One that exists keeps its own.
	dynTTL = 60
	// maxDynBody bounds the form of a POST.
	maxDynBody = 8 << 10
	// reasonHeader says why a line is a refusal. The body cannot: some clients search all of it for "good".
	reasonHeader = "Tenantzone-Reason"
)

// dynAnswer is one line of a dyndns2 reply. A refusal has a reason.
type dynAnswer struct{ line, reason string }

// dynUpdate serves dyndns2's /nic/update.
func (a *api) dynUpdate(w http.ResponseWriter, r *http.Request) {
	user, password, given := r.BasicAuth()
	if !given {
		// This is no failed login: many clients send their credentials only when they are asked.
		w.Header().Set("Connection", "close")
		sendDyn(w, dynAnswer{"badauth", "give the key's name as the user, and its secret as the password"})
		return
	}
	c, refused := a.login(w, r, user, password)
	if refused != nil {
		answer := dynRefusal(refused)
		if refused.Rule == refusal.Rate {
			answer.line = "abuse" // It is the client's own failed logins, which waiting will not mend.
		}
		sendDyn(w, answer)
		return
	}
	r.Body = http.MaxBytesReader(w, r.Body, maxDynBody)
	request, wrong := parseDynRequest(r, c.source)
	if wrong != nil {
		sendDyn(w, *wrong)
		return
	}
	var answers []dynAnswer
	for _, host := range request.hosts {
		answers = append(answers, c.setAddresses(host, request.addresses))
	}
	sendDyn(w, answers...)
}

// setAddresses makes each address the host's only one of its family, with one update. The update is made even if nothing
// changes, since it is what checks the key's scope and renews the records of a key with expire_records_after.
func (c *caller) setAddresses(host string, addresses []netip.Addr) dynAnswer {
	name, wrong := parseDynHost(host)
	if wrong != nil {
		return *wrong
	}
	z, refused := c.closestZone(name)
	if refused != nil {
		return dynRefusal(refused)
	}
	code := "nochg"
	var sets []recordSet
	var texts []string
	for _, address := range addresses {
		rrtype, data := addressType(address), string(address.AsSlice())
		present := c.read(z, name, rrtype)
		records := slices.Collect(present.Records())
		if !slices.EqualFunc(records, []string{data}, func(record zone.Record, data string) bool { return record.Data == data }) {
			code = "good"
		}
		sets = append(sets, recordSet{name: name, rrtype: rrtype, ttl: cmp.Or(present.TTL, dynTTL), data: []string{data}})
		texts = append(texts, address.String())
	}
	refused = c.replace(z, sets...)
	if refused != nil {
		return dynRefusal(refused)
	}
	return dynAnswer{line: code + " " + strings.Join(texts, ",")}
}

func addressType(address netip.Addr) uint16 {
	if address.Is4() {
		return dns.TypeA
	}
	return dns.TypeAAAA
}

// dynRefusal picks the protocol's word. Clients try again after 911 and dnserr, but many stop at any other until a person
// restarts them. So whatever passes by itself, such as the tenant's rate limit, must be one of those two.
func dynRefusal(refused *refusal.Refusal) dynAnswer {
	code := "dnserr"
	switch refused.Rule {
	case refusal.BadKey:
		code = "badauth"
	case refusal.ForeignZone, refusal.NotZone, refusal.Scope, refusal.SiteName, refusal.Peer:
		code = "nohost"
	case refusal.Suspended, refusal.Source:
		code = "abuse"
	case refusal.Rate, refusal.Busy, refusal.HeldBack, refusal.Store:
		code = "911"
	}
	return dynAnswer{code, refused.Text}
}

// sendDyn answers with 200 unless the login failed, because ddclient reads no body, and reports nothing, after another status.
func sendDyn(w http.ResponseWriter, answers ...dynAnswer) {
	var body strings.Builder
	for _, answer := range answers {
		body.WriteString(answer.line + "\n")
		if answer.reason != "" {
			w.Header().Add(reasonHeader, answer.reason)
		}
	}
	w.Header().Set("Content-Type", "text/plain; charset=utf-8")
	w.Header().Set("Content-Length", strconv.Itoa(body.Len())) // Small clients cannot read a chunked body.
	if answers[0].line == "badauth" {
		w.Header().Set("WWW-Authenticate", `Basic realm="tenantzone"`)
		w.WriteHeader(http.StatusUnauthorized)
	}
	_, _ = io.WriteString(w, body.String())
}
