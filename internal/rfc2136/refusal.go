package rfc2136

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode"

	"github.com/miekg/dns"

	"github.com/tenantzone/tenantzone/internal/fault"
)

// Refusal is a reply with an rcode that fails the request.
type Refusal struct {
	Server string
	Rcode  int
	// Reason is the server's own, if it gave one.
	Reason string
}

func (r *Refusal) Error() string {
	reason := cmp.Or(r.Reason, usualCauses[r.Rcode])
	return strings.TrimSuffix(fmt.Sprintf("%s answered %s: %s", r.Server, rcodeName(r.Rcode), reason), ": ")
}

// usualCauses stand in for the reason of a server that gives none.
var usualCauses = map[int]string{
	dns.RcodeRefused:        "it gave no reason, so check in its log that the key may do this in this zone",
	dns.RcodeNotAuth:        "it does not serve the zone, so check the zone's name and the server's address",
	dns.RcodeNotImplemented: "it does not handle such requests, so check that it is the zone's primary server",
	dns.RcodeServerFailure:  "it gave no reason, so look in its log",
}

// Rcode is that of the Refusal in err, or NOERROR if there is none.
func Rcode(err error) int {
	if r, ok := errors.AsType[*Refusal](err); ok {
		return r.Rcode
	}
	return dns.RcodeSuccess
}

// limitsOfSize are Tenantzone's words for the limits on what a tenant or a zone may hold.
var limitsOfSize = []string{"max_records", "max_bytes", "a zone holds at most"}

// IsFull reports whether err is the refusal of an update because there is no room for more records.
func IsFull(err error) bool {
	r, ok := errors.AsType[*Refusal](err)
	if !ok || !fault.Is(err, fault.KindRefused) {
		return false
	}
	return slices.ContainsFunc(limitsOfSize, func(words string) bool { return strings.Contains(r.Reason, words) })
}

// IsUnknownKey reports whether err says that the server does not know the key: not yet, or no longer.
func IsUnknownKey(err error) bool { return err != nil && strings.Contains(err.Error(), "(BADKEY)") }

func (c Client) refusal(reply *dns.Msg) error {
	r := &Refusal{Server: c.Server, Rcode: reply.Rcode, Reason: reason(reply)}
	// DNS has no code for a rate limit or a full queue. These are Tenantzone's words for them.
	busy := strings.HasPrefix(r.Reason, "over the tenant's max_update_rate") || strings.Contains(r.Reason, " try again")
	if busy || r.Rcode == dns.RcodeServerFailure {
		return fault.Unavailable("%w", r)
	}
	return fault.Refused("%w", r)
}

func (c Client) rejectedKey(signature *dns.TSIG) error {
	switch signature.Error {
	case dns.RcodeBadKey:
		return fault.Refused("%s does not know the key %s with %s (BADKEY): its name or algorithm is wrong, "+
			"it has expired or was revoked, or it is for another server", c.Server, c.Key.Name, strings.TrimSuffix(c.Key.Algorithm, "."))
	case dns.RcodeBadSig:
		return fault.Refused("%s has another secret for the key %s (BADSIG): it may have been rotated, so fetch the key again",
			c.Server, c.Key.Name)
	case dns.RcodeBadTime:
		theirs, err := strconv.ParseInt(signature.OtherData, 16, 64) // RFC 8945 §5.2.3
		if err != nil {
			theirs = int64(signature.TimeSigned)
		}
		return c.clockSkew(theirs)
	}
	return fault.Refused("%s rejected the signature of the key %s (%s)", c.Server, c.Key.Name, rcodeName(int(signature.Error)))
}

func (c Client) clockSkew(theirs int64) error {
	return fault.Refused(
		"the clocks of this machine and of %s are %s apart, and a signature allows %s (BADTIME): set the one that is wrong",
		c.Server, time.Since(time.Unix(theirs, 0)).Abs().Round(time.Second), fudge*time.Second)
}

// reason is the text of a reply's extended error.
func reason(reply *dns.Msg) string {
	if opt := reply.IsEdns0(); opt != nil {
		for _, option := range opt.Option {
			if e, ok := option.(*dns.EDNS0_EDE); ok && e.ExtraText != "" {
				return printable(e.ExtraText)
			}
		}
	}
	return ""
}

// printable keeps a server's text from steering the terminal.
func printable(text string) string {
	return strings.Map(func(r rune) rune {
		if unicode.IsPrint(r) {
			return r
		}
		return '?'
	}, text)
}

func describe(reply *dns.Msg) string {
	return strings.TrimSuffix(rcodeName(reply.Rcode)+": "+reason(reply), ": ")
}

func rcodeName(rcode int) string {
	if name, ok := dns.RcodeToString[rcode]; ok {
		return name
	}
	return "rcode " + strconv.Itoa(rcode)
}
