package zone

import (
	"encoding/json"

	"github.com/tenantzone/tenantzone/internal/dnskey"
	"github.com/tenantzone/tenantzone/internal/dnsname"
)

// Signing is where a zone stands with DNSSEC. Package signer has the rules. It never changes once a zone has it, and its JSON
// form is stored. Times are Unix seconds.
type Signing struct {
	// Keys is those in the DNSKEY set, oldest first. Signer is the ID of the one that signs the zone's data.
	Keys   []PublishedKey `json:"keys"`
	Signer int64          `json:"signer,string"`

	// Visible is false while the zone is signed for the first time, and while Removing. It then answers as an unsigned one.
	Visible  bool `json:"visible,omitempty"`
	Removing bool `json:"removing,omitempty"`
	// Secure means that the zone's parent may have a DS for it.
	Secure bool `json:"secure,omitempty"`
	// MovedIn means that the zone is new, and is not Secure yet only because resolvers may still ask the servers that had it before.
	MovedIn bool `json:"moved_in,omitempty"`
	// Leaving makes CDS and CDNSKEY ask the parent to delete the DS.
	Leaving bool `json:"leaving,omitempty"`

	// End is a time before which no signature ends.
	End int64 `json:"end"`
	// SignedAt is the start of the latest hour in which a signature was made. It shows if the clock has been ahead.
	SignedAt int64 `json:"signed_at,omitempty"`
	// Sweep is set while all the zone's names are being signed anew.
	Sweep *Sweep `json:"sweep,omitempty"`
	// NegativeTTL is what the last sweep gave the NSEC3 records.
	NegativeTTL uint32 `json:"negative_ttl"`

	// MaxTTL is the longest TTL that Signer has signed.
	MaxTTL uint32 `json:"max_ttl"`
	// WaitUntil is when caches will have forgotten what the zone was before its last step.
	WaitUntil int64 `json:"wait_until,omitempty"`
}

// PublishedKey is a key in a zone's DNSKEY set. Its ID is the time that it was made, in nanoseconds.
type PublishedKey struct {
	ID      int64         `json:"id,string"`
	Public  dnskey.Public `json:"public"`
	Tag     uint16        `json:"tag"`
	Retired bool          `json:"retired,omitempty"`
	// Lost means that no server has the private key, so the zone goes on without its signatures.
	Lost bool `json:"lost,omitempty"`
}

// Sweep is a pass through a zone's names, in their order.
type Sweep struct {
	// Next is the first name that it has not reached.
	Next dnsname.Name `json:"next"`
	// End is what Signing.End becomes when it is done.
	End int64 `json:"end"`
	// OldTTL is set if the sweep replaces another key's signatures. It is how long caches may keep those.
	OldTTL uint32 `json:"old_ttl,omitempty"`
}

// Signing returns nil for a zone that has nothing to do with DNSSEC. The caller must not change it.
func (z *Zone) Signing() *Signing {
	if z.proofs == nil {
		return nil
	}
	return z.proofs.signing
}

// Signed reports whether the zone's answers and transfers have signatures.
func (z *Zone) Signed() bool {
	s := z.Signing()
	return s != nil && s.Visible
}

// pack wraps the JSON in a record, so that a store can keep it as it does any node.
func (s *Signing) pack() Node {
	if s == nil {
		return ""
	}
	text, _ := json.Marshal(s) // It has only numbers, names and bytes.
	return Node("").With(0, 0, string(text))
}

func unpackSigning(n Node) (s *Signing, err error) {
	if n == "" {
		return nil, nil
	}
	err = json.Unmarshal([]byte(n.Set(0).First()), &s)
	return s, err
}
