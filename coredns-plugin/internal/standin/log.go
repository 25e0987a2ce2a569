package standin

import (
	"encoding/binary"
	"errors"
	"fmt"
	golog "log"
	"maps"
	"slices"
	"time"

	querylog "github.com/coredns/coredns/plugin/log"
	clog "github.com/coredns/coredns/plugin/pkg/log"
	"github.com/coredns/coredns/plugin/pkg/response"
	"github.com/miekg/dns"

	"github.com/tenantzone/tenantzone/coredns-plugin/internal/zone"
	"github.com/tenantzone/tenantzone/internal/dnsname"
)

// logRule is a rule of the log plugin.
type logRule struct {
	scope   dnsname.Name
	classes []response.Class
	format  format
}

func readLogRules(h querylog.Logger) ([]logRule, error) {
	// Many lines go out in one call of the logger, so it must add nothing to a line.
	if clog.IsJSON() {
		return nil, errors.New("log in JSON")
	}
	if golog.Flags() != 0 || golog.Prefix() != "" {
		return nil, errors.New("log with a prefix on each line")
	}
	var rules []logRule
	for _, rule := range h.Rules {
		scope, ok := parseZone(rule.NameScope)
		if !ok {
			return nil, fmt.Errorf("log for %q", rule.NameScope)
		}
		compiled, err := compileFormat(rule.Format)
		if err != nil {
			return nil, err
		}
		rules = append(rules, logRule{scope: scope, classes: slices.Collect(maps.Keys(rule.Class)), format: compiled})
	}
	return rules, nil
}

// ruleFor returns the first rule for a name, or nil. As in the plugin, no later one is tried, whatever the reply's class.
func ruleFor(rules []logRule, name dnsname.Name) *logRule {
	for i := range rules {
		if name.Within(rules[i].scope) {
			return &rules[i]
		}
	}
	return nil
}

func (r *logRule) wants(x *Exchange) bool {
	return slices.Contains(r.classes, response.All) || slices.Contains(r.classes, classify(x))
}

// classify is response.Typify and response.Classify, for a zone's answer.
func classify(x *Exchange) response.Class {
	a := x.Answer
	isSOA := func(e zone.Entry) bool { return e.Set.Type == dns.TypeSOA }
	switch {
	case x.DNSSECOK && hasExpiredSignature(a, x.At):
		return response.Error
	case a.Rcode == dns.RcodeNameError && len(a.Answer) == 0:
		return response.Denial
	case a.Rcode != dns.RcodeSuccess:
		return response.Error
	case len(a.Answer) == 0 && slices.ContainsFunc(a.Authority, isSOA):
		return response.Denial
	}
	return response.Success
}

// hasExpiredSignature also reports one that is not valid yet.
func hasExpiredSignature(a *zone.Answer, now time.Time) bool {
	for _, section := range [...][]zone.Entry{a.Answer, a.Authority, a.Additional} {
		for _, entry := range section {
			if entry.Set.Type != dns.TypeRRSIG {
				continue
			}
			for record := range entry.Set.Records() {
				times := []byte(record.Data[8:16]) // RFC 4034 §3.1
				signature := dns.RRSIG{Expiration: binary.BigEndian.Uint32(times), Inception: binary.BigEndian.Uint32(times[4:])}
				if !signature.ValidityPeriod(now) {
					return true
				}
			}
		}
	}
	return false
}
