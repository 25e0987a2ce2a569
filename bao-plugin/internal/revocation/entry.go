package revocation

import (
	"fmt"
	"maps"
	"math/big"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/tenantzone/tenantzone/bao-plugin/internal/profile"
	"github.com/tenantzone/tenantzone/bao-plugin/internal/refusal"
)

// Retention is the longest that a certificate and its revocation are kept after the certificate has ended.
const Retention = 7 * 24 * time.Hour

// Serial is a serial number in lower-case hex, with no leading zero.
type Serial string

// SerialOf returns a certificate's serial number as a Serial.
func SerialOf(number *big.Int) Serial { return Serial(number.Text(16)) }

// serialText allows the 20 bytes of RFC 5280 section 4.1.2.2, and a leading zero byte.
var serialText = regexp.MustCompile(`^(?:[[:xdigit:]]{1,42}|[[:xdigit:]]{2}(?:[:-][[:xdigit:]]{2}){1,20})$`)

// ParseSerial reads hex in either case: bare, with colons or hyphens, or as openssl x509 -serial prints it.
func ParseSerial(text string) (Serial, error) {
	digits := strings.TrimPrefix(strings.Trim(text, " \t\r\n\ufeff"), "serial=")
	if !serialText.MatchString(digits) {
		return "", refusal.Invalid("this is not a serial number: " +
			"write up to 20 bytes in hex, bare or with colons or hyphens, as openssl x509 -noout -serial prints them")
	}
	return SerialOf(Serial(strings.NewReplacer(":", "", "-", "").Replace(digits)).Number()), nil
}

// Number returns the serial number as an integer.
func (s Serial) Number() *big.Int {
	number := new(big.Int)
	number.SetString(string(s), 16)
	return number
}

// String returns the serial number with colons, or "" for none.
func (s Serial) String() string { return profile.Serial(s.Number()) }

// Reason is a reason code of RFC 5280 section 5.3.1.
type Reason int

// The reasons that fit a leaf, and cannot be taken back.
const (
	Unspecified          Reason = 0
	KeyCompromise        Reason = 1
	AffiliationChanged   Reason = 3
	Superseded           Reason = 4
	CessationOfOperation Reason = 5
	PrivilegeWithdrawn   Reason = 9
)

var reasonNames = map[Reason]string{
	Unspecified: "unspecified", KeyCompromise: "key_compromise", AffiliationChanged: "affiliation_changed",
	Superseded: "superseded", CessationOfOperation: "cessation_of_operation", PrivilegeWithdrawn: "privilege_withdrawn",
}

// ParseReason reads a reason's name, also as RFC 5280 spells it: keyCompromise.
func ParseReason(text string) (Reason, error) {
	plain := strings.NewReplacer("_", "", "-", "")
	for reason, name := range reasonNames {
		if strings.EqualFold(plain.Replace(text), plain.Replace(name)) {
			return reason, nil
		}
	}
	return 0, refusal.Invalid("%s is not offered: use one of %s", refusal.Quote(text),
		strings.Join(slices.Sorted(maps.Values(reasonNames)), ", "))
}

// String returns the reason's name. One from an imported CRL may have only a number.
func (r Reason) String() string {
	if name, known := reasonNames[r]; known {
		return name
	}
	return strconv.Itoa(int(r))
}

// Entry is one revocation. Times are in Unix seconds.
type Entry struct {
	Serial Serial `json:"serial"`
	At     int64  `json:"at"`
	Reason Reason `json:"reason,omitempty"`
	// NotAfter is when the certificate ends, at the latest.
	NotAfter int64 `json:"not_after"`
}

// PastRetention reports whether a certificate that ends at notAfter can be forgotten.
func PastRetention(notAfter int64, now time.Time) bool { return notAfter < now.Add(-Retention).Unix() }

// merge joins two revocations of a certificate. The first time stays, and a compromise outranks any other reason.
func (e Entry) merge(other Entry) Entry {
	merged := e
	if other.At < e.At {
		merged = other
	}
	if e.Reason == KeyCompromise || other.Reason == KeyCompromise {
		merged.Reason = KeyCompromise
	}
	merged.NotAfter = max(e.NotAfter, other.NotAfter)
	return merged
}

// name is the name of a record that holds this entry alone, after the issuer's ID.
func (e Entry) name() string {
	return fmt.Sprintf("%s.%d.%d.%d", string(e.Serial), e.At, e.Reason, e.NotAfter)
}

func parseEntry(name string) (Entry, bool) {
	parts := strings.Split(name, ".")
	if len(parts) != 4 {
		return Entry{}, false
	}
	at, atErr := strconv.ParseInt(parts[1], 10, 64)
	reason, reasonErr := strconv.Atoi(parts[2])
	notAfter, notAfterErr := strconv.ParseInt(parts[3], 10, 64)
	return Entry{Serial(parts[0]), at, Reason(reason), notAfter}, atErr == nil && reasonErr == nil && notAfterErr == nil
}
