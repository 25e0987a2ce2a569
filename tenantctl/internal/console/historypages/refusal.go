package historypages

import (
	"cmp"
	"regexp"
)

// refusal is the DNS server's answer to a request that it did not carry out.
type refusal struct {
	// Code is the rcode and the rule, and Reason is the server's own words.
	Code, Reason string
	// Mend is what the reader can do about it.
	Mend string
}

// answerForm is how the DNS server writes a refusal: REFUSED (scope): the reason.
var answerForm = regexp.MustCompile(`(?s)^(\S+ \((\w+)\)): (.*)$`)

const (
	copySettings = "Copy the key's settings into the client again. An administrator finds them under Keys."
	makeRoom     = "Delete records that are no longer needed, or ask the operator for a higher limit."
	askOperator  = "The fault is the server's. Try again, and tell the operator if it lasts."
)

// mends are by the name of the DNS server's rule.
var mends = map[string]string{
	"unsigned":      "Give the client a key. An administrator makes one under Keys. If the address is not one of yours, do nothing.",
	"bad_key":       copySettings,
	"bad_algorithm": copySettings,
	"bad_signature": "The client has a wrong or an old secret. " + copySettings,
	"bad_time":      "Set the client's clock. It may be at most five minutes off.",
	"peer":          "A secondary's key only reads. Give the client one of the tenant's own keys.",
	"suspended":     "Ask the operator to end the tenant's suspension.",
	"foreign_zone":  "Set the client to one of the zones that Records lists.",
	"not_zone":      "Set the client to the zone that holds the name.",
	"source":        "Send from an address that is allowed, or ask the operator to allow this one.",
	"rate":          "Have the client send less often, or ask the operator for a higher rate.",
	"scope":         "Use a key that covers this name and type. An administrator makes one under Keys, and the operator widens a role.",
	"transfer":      "Use a key that may transfer zones. An administrator can make one under Keys.",
	"apex":          "Have the client leave the zone's SOA and NS records alone.",
	"dnssec":        "Have the client leave out the records of DNSSEC.",
	"prerequisite":  "The records were not as the client expected, as when two writers meet. Most clients read them anew and try again.",
	"name_size":     "Spread the records over more names.",
	"zone_size":     "Delete records that are no longer needed, or move some into a further zone.",
	"max_records":   makeRoom,
	"max_bytes":     makeRoom,
	"busy":          "Try again in a moment.",
	"held_back":     askOperator,
	"store":         askOperator,
}

func refusalOf(answer string) *refusal {
	const usualMend = "Change the request as the reason says, and send it again."
	parts := answerForm.FindStringSubmatch(answer)
	if parts == nil {
		return &refusal{Reason: answer, Mend: usualMend}
	}
	return &refusal{Code: parts[1], Reason: parts[3], Mend: cmp.Or(mends[parts[2]], usualMend)}
}
