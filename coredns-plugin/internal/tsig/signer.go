package tsig

import (
	"encoding/binary"
	"slices"
	"time"

	"github.com/miekg/dns"

	"github.com/tenantzone/tenantzone/coredns-plugin/internal/wire"
)

const (
	replyFudge = 300 // seconds, as §10 recommends
	timeSize   = 6
)

// Signer adds the TSIG to each message of one reply, in order. It is not for concurrent use.
type Signer struct {
	request *Signature
	secret  []byte // nil where the request proved nothing, so that the reply has no MAC
	code    uint16
	prior   []byte // the MAC that the next one chains to
	begun   bool
}

// Accept signs the replies to a request that secret made.
func (s *Signature) Accept(secret []byte) *Signer {
	return &Signer{request: s, secret: secret, prior: s.mac}
}

// BadKey marks the reply to a request whose key or algorithm is unknown (§5.2.1).
func (s *Signature) BadKey() *Signer { return &Signer{request: s, code: dns.RcodeBadKey} }

// BadSignature marks the reply to a request with a wrong MAC (§5.2.2).
func (s *Signature) BadSignature() *Signer { return &Signer{request: s, code: dns.RcodeBadSig} }

// BadTime signs the reply to a request that secret made at another time (§5.2.3).
func (s *Signature) BadTime(secret []byte) *Signer {
	return &Signer{request: s, secret: secret, prior: s.mac, code: dns.RcodeBadTime}
}

// Accepted reports whether the request may go on.
func (s *Signer) Accepted() bool { return s.code == 0 }

// Rcode is the answer to a request that may not go on. A MAC of a size that is not allowed gets FORMERR, but only
// if the key is known (§5.2).
func (s *Signer) Rcode() int {
	if s.code == dns.RcodeBadSig && !s.request.wellSized() {
		return dns.RcodeFormatError
	}
	return dns.RcodeNotAuth
}

// Size is what Sign adds to a message. A nil Signer adds nothing.
func (s *Signer) Size() int {
	if s == nil {
		return 0
	}
	const fixed = 10 + 16 // the record's header, and its fixed fields
	size := len(s.request.keyWire) + len(s.request.algorithmWire) + fixed
	if s.secret != nil {
		size += algorithms[s.request.Algorithm].size
	}
	if s.code == dns.RcodeBadTime {
		size += timeSize
	}
	return size
}

// Fits reports whether a packed message and its signature take at most limit bytes.
func (s *Signer) Fits(msg []byte, limit int) bool { return len(msg)+s.Size() <= limit }

// SignWithin is Sign for a transport that carries at most limit bytes. Where long names leave no room even for the
// question, it returns a truncated header alone, which sends the client to TCP.
func (s *Signer) SignWithin(msg []byte, limit int, now time.Time) []byte {
	if !s.Fits(msg, limit) {
		header := make([]byte, wire.HeaderLen)
		copy(header, msg[:4])
		header[2] |= wire.Truncated
		msg = header
	}
	if !s.Fits(msg, limit) { // Only the names of an unknown key and algorithm can be this long.
		return msg
	}
	return s.Sign(msg, now)
}

// Sign appends the TSIG to a packed message. A nil Signer leaves it alone.
func (s *Signer) Sign(msg []byte, now time.Time) []byte {
	if s == nil {
		return msg
	}
	v := variables{signedAt: now.Unix(), fudge: replyFudge, code: s.code}
	if s.code == dns.RcodeBadTime {
		v.other = v.appendTimers(nil)[:timeSize]
		v.signedAt, v.fudge = s.request.signedAt, s.request.fudge
	}
	var mac []byte
	if s.secret != nil {
		mac = s.mac(msg, v)
		s.prior = mac
		s.begun = true
	}

	binary.BigEndian.PutUint16(msg[10:], binary.BigEndian.Uint16(msg[10:])+1)
	msg = append(slices.Grow(msg, s.Size()), s.request.keyWire...)
	msg = append(msg, 0, byte(dns.TypeTSIG), 0, dns.ClassANY, 0, 0, 0, 0, 0, 0) // The last two bytes get the data's length.
	dataStart := len(msg)
	msg = v.appendTimers(append(msg, s.request.algorithmWire...))
	msg = v.appendOutcome(binary.BigEndian.AppendUint16(appendCounted(msg, mac), s.request.originalID))
	binary.BigEndian.PutUint16(msg[dataStart-2:], uint16(len(msg)-dataStart))
	return msg
}

func (s *Signer) mac(msg []byte, v variables) []byte {
	h := takeHash(s.request.Algorithm, s.secret)
	defer h.release()
	// The MAC is of the message under its original ID, which a forwarder may have changed (§4.3.2).
	h.Write(binary.BigEndian.AppendUint16(appendCounted(h.scratch[:0], s.prior), s.request.originalID))
	h.Write(msg[2:])
	if s.begun { // §5.3.1
		h.Write(v.appendTimers(h.scratch[:0]))
	} else {
		h.Write(s.request.appendCovered(h.scratch[:0], v))
	}
	return h.Sum(nil)
}
