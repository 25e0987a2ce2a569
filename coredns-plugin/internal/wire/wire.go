// Package wire finds the records in a DNS message without interpreting their data, so that signatures and updates work
// on the bytes that the client sent.
package wire

import (
	"encoding/binary"
	"errors"
	"slices"

	"github.com/miekg/dns"

	"github.com/tenantzone/tenantzone/internal/dnsname"
)

// HeaderLen is the size of the fixed header (RFC 1035 §4.1.1).
const HeaderLen = 12

// minRecordLen is the size of a record that is owned by the root and has no data.
const minRecordLen = 11

// The ways in which a message can be malformed, besides those of dnsname.Decompress.
var (
	ErrQuestions = errors.New("a request must have exactly one question or zone")
	ErrTrailing  = errors.New("bytes follow the last record")
)

// Message is a request with one question. In an update the question is the zone, Answer holds the prerequisites and
// Authority the changes (RFC 2136 §2).
type Message struct {
	Raw   []byte
	Name  dnsname.Name
	Type  uint16
	Class uint16
	// QuestionEnd is the offset that follows the question. It is HeaderLen if Index found none, or several.
	QuestionEnd int

	Answer, Authority, Additional []Record
}

// Record is one record: Raw[Start:End], with its data at Raw[Data:End].
type Record struct {
	Owner            dnsname.Name
	Type, Class      uint16
	TTL              uint32
	Start, Data, End int
}

// Opcode reads the opcode of a message that has a whole header.
func Opcode(raw []byte) int { return int(raw[2]>>3) & 0xf }

// IsRequest reports whether raw has a whole header and is not a response.
func IsRequest(raw []byte) bool { return len(raw) >= HeaderLen && raw[2]&0x80 == 0 }

// HasQuestion reports whether the message has exactly one question.
func (m *Message) HasQuestion() bool { return m.QuestionEnd > HeaderLen }

// Head is the header and the question.
func (m *Message) Head() []byte { return m.Raw[:m.QuestionEnd] }

// OPT returns the message's OPT record, if it has one.
func (m *Message) OPT() (opt Record, ok bool) {
	i := slices.IndexFunc(m.Additional, isOPT)
	if i < 0 {
		return Record{}, false
	}
	return m.Additional[i], true
}

// ValidEDNS reports whether there is at most one OPT, in the additional section and owned by the root (RFC 6891 §6.1.1).
func (m *Message) ValidEDNS() bool {
	if slices.ContainsFunc(m.Answer, isOPT) || slices.ContainsFunc(m.Authority, isOPT) {
		return false
	}
	i := slices.IndexFunc(m.Additional, isOPT)
	return i < 0 || m.Additional[i].Owner == dnsname.Root && !slices.ContainsFunc(m.Additional[i+1:], isOPT)
}

func isOPT(r Record) bool { return r.Type == dns.TypeOPT }

// Parse indexes raw, which the Message keeps.
func Parse(raw []byte) (*Message, error) {
	m, err := Index(raw)
	if err == nil && !m.HasQuestion() {
		return nil, ErrQuestions
	}
	return m, err
}

// Index is Parse for any number of questions. A request with none or several cannot be served, but its signature can
// be checked, and so the refusal can be signed.
func Index(raw []byte) (*Message, error) {
	if len(raw) < HeaderLen {
		return nil, dnsname.ErrCutOff
	}
	m := &Message{Raw: raw, QuestionEnd: HeaderLen}
	off, questions := HeaderLen, binary.BigEndian.Uint16(raw[4:])
	for range questions {
		name, next, err := canonicalName(raw, off, 4)
		if err != nil {
			return nil, err
		}
		off = next + 4
		if questions == 1 {
			m.Name = name
			m.Type = binary.BigEndian.Uint16(raw[next:])
			m.Class = binary.BigEndian.Uint16(raw[next+2:])
			m.QuestionEnd = off
		}
	}

	for i, section := range []*[]Record{&m.Answer, &m.Authority, &m.Additional} {
		count := int(binary.BigEndian.Uint16(raw[6+2*i:]))
		*section = slices.Grow(*section, min(count, (len(raw)-off)/minRecordLen)) // The count alone may be a lie.
		for range count {
			r, err := record(raw, off)
			if err != nil {
				return nil, err
			}
			*section = append(*section, r)
			off = r.End
		}
	}
	if off != len(raw) {
		return nil, ErrTrailing
	}
	return m, nil
}

func record(raw []byte, start int) (Record, error) {
	owner, off, err := canonicalName(raw, start, 10)
	if err != nil {
		return Record{}, err
	}
	r := Record{
		Owner: owner,
		Type:  binary.BigEndian.Uint16(raw[off:]),
		Class: binary.BigEndian.Uint16(raw[off+2:]),
		TTL:   binary.BigEndian.Uint32(raw[off+4:]),
		Start: start,
		Data:  off + 10,
		End:   off + 10 + int(binary.BigEndian.Uint16(raw[off+8:])),
	}
	if r.End > len(raw) {
		return Record{}, dnsname.ErrCutOff
	}
	return r, nil
}

// canonicalName reads a name that at least `following` bytes must follow.
func canonicalName(raw []byte, off, following int) (dnsname.Name, int, error) {
	var buf [dnsname.MaxWire]byte
	name, next, err := dnsname.Decompress(buf[:0], raw, off)
	if err != nil {
		return dnsname.Root, 0, err
	}
	if next+following > len(raw) {
		return dnsname.Root, 0, dnsname.ErrCutOff
	}
	return dnsname.FromWire(name), next, nil
}
