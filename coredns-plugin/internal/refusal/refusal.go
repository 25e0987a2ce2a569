// Package refusal says why a request was not carried out, in words that are safe to show to its author.
package refusal

import (
	"fmt"

	"github.com/miekg/dns"
)

// Rule is one reason to refuse. The set is fixed, so Name can be a metric's label.
type Rule struct {
	Name  string
	Rcode int
}

// The rules, in the order in which a request meets them.
var (
	Malformed    = Rule{"malformed", dns.RcodeFormatError}
	Unsigned     = Rule{"unsigned", dns.RcodeRefused}
	BadKey       = Rule{"bad_key", dns.RcodeNotAuth}
	BadAlgorithm = Rule{"bad_algorithm", dns.RcodeNotAuth}
	BadSignature = Rule{"bad_signature", dns.RcodeNotAuth}
	BadTime      = Rule{"bad_time", dns.RcodeNotAuth}
	Peer         = Rule{"peer", dns.RcodeRefused}
	HeldBack     = Rule{"held_back", dns.RcodeServerFailure}
	Suspended    = Rule{"suspended", dns.RcodeRefused}
	ForeignZone  = Rule{"foreign_zone", dns.RcodeRefused}
	Source       = Rule{"source", dns.RcodeRefused}
	Rate         = Rule{"rate", dns.RcodeRefused}
	NotZone      = Rule{"not_zone", dns.RcodeNotZone}
	DNSSEC       = Rule{"dnssec", dns.RcodeRefused}
	Busy         = Rule{"busy", dns.RcodeRefused}
	Replay       = Rule{"replay", dns.RcodeRefused}
	Scope        = Rule{"scope", dns.RcodeRefused}
	Apex         = Rule{"apex", dns.RcodeRefused}
	SiteName     = Rule{"site_name", dns.RcodeRefused}
	NameAbsent   = Rule{"prerequisite", dns.RcodeNameError}
	NameInUse    = Rule{"prerequisite", dns.RcodeYXDomain}
	SetAbsent    = Rule{"prerequisite", dns.RcodeNXRrset}
	SetInUse     = Rule{"prerequisite", dns.RcodeYXRrset}
	Conflict     = Rule{"conflict", dns.RcodeRefused}
	NameSize     = Rule{"name_size", dns.RcodeRefused}
	ZoneSize     = Rule{"zone_size", dns.RcodeRefused}
	Records      = Rule{"max_records", dns.RcodeRefused}
	Bytes        = Rule{"max_bytes", dns.RcodeRefused}
	Store        = Rule{"store", dns.RcodeServerFailure}
	Transfer     = Rule{"transfer", dns.RcodeRefused}
	NotServed    = Rule{"not_served", dns.RcodeRefused}
)

// Refusal is a rule and the text that names the cause and the mend. The text holds nothing of another tenant's.
type Refusal struct {
	Rule Rule
	Text string
}

// Because makes a refusal under r. Its arguments are text that is already fit for a log line, such as a name's String.
func (r Rule) Because(format string, args ...any) *Refusal {
	return &Refusal{Rule: r, Text: fmt.Sprintf(format, args...)}
}

func (r *Refusal) String() string {
	return fmt.Sprintf("%s (%s): %s", dns.RcodeToString[r.Rule.Rcode], r.Rule.Name, r.Text)
}
