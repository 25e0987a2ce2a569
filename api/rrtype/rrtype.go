// Package rrtype is the table of DNS record types. The engine, the DNS server and tenantctl all name types by it.
package rrtype

import (
	"maps"
	"strconv"
	"strings"
	"unicode"

	"github.com/miekg/dns"
)

// Type is the number of a record type. In JSON it is that number.
type Type uint16

// These types are in IANA's registry, and the DNS library has no name for them.
const (
	WKS    = 11
	NSAP   = 22
	A6     = 38
	SINK   = 40
	DSYNC  = 66
	HHIT   = 67
	BRID   = 68
	DOA    = 259
	WALLET = 262
)

var mnemonics, byMnemonic = tables()

func tables() (map[uint16]string, map[string]Type) {
	names := map[uint16]string{
		WKS: "WKS", NSAP: "NSAP", A6: "A6", SINK: "SINK", DSYNC: "DSYNC", HHIT: "HHIT", BRID: "BRID", DOA: "DOA", WALLET: "WALLET",
	}
	maps.Copy(names, dns.TypeToString)
	// The library calls these two "None" and "Reserved", which no other program reads.
	delete(names, dns.TypeNone)
	delete(names, dns.TypeReserved)

	types := make(map[string]Type, len(names))
	for number, name := range names {
		types[name] = Type(number)
	}
	return names, types
}

// Parse reads a mnemonic or TYPEnnn (RFC 3597 section 5), in any letter case.
func Parse(text string) (t Type, ok bool) {
	// This check comes first, because ToUpper turns some letters from outside ASCII into S and I.
	if strings.ContainsFunc(text, func(r rune) bool { return r > unicode.MaxASCII }) {
		return 0, false
	}
	text = strings.ToUpper(text)
	if digits, numbered := strings.CutPrefix(text, "TYPE"); numbered {
		number, err := strconv.ParseUint(digits, 10, 16)
		return Type(number), err == nil
	}
	t, ok = byMnemonic[text]
	return t, ok
}

// String returns the mnemonic, or TYPEnnn for a type that has none.
func (t Type) String() string {
	if mnemonic, ok := mnemonics[uint16(t)]; ok {
		return mnemonic
	}
	return "TYPE" + strconv.Itoa(int(t))
}

// IsMeta reports whether only questions and messages have the type (RFC 6895 section 3.1).
func (t Type) IsMeta() bool { return uint16(t) == dns.TypeOPT || 128 <= t && t <= 255 }

// Storable reports whether a record in a zone can have the type.
func (t Type) Storable() bool { return t != 0 && !t.IsMeta() }
