package keyscope

import (
	"regexp"
	"strconv"
	"strings"

	"github.com/tenantzone/tenantzone/bao-plugin/internal/refusal"
)

// Type is the number of a record type.
type Type uint16

// mnemonics is from IANA's registry of resource record types.
var mnemonics = map[Type]string{
	1: "A", 2: "NS", 3: "MD", 4: "MF", 5: "CNAME", 6: "SOA", 7: "MB", 8: "MG", 9: "MR", 10: "NULL", 11: "WKS", 12: "PTR",
	13: "HINFO", 14: "MINFO", 15: "MX", 16: "TXT", 17: "RP", 18: "AFSDB", 19: "X25", 20: "ISDN", 21: "RT", 22: "NSAP",
	23: "NSAP-PTR", 24: "SIG", 25: "KEY", 26: "PX", 27: "GPOS", 28: "AAAA", 29: "LOC", 30: "NXT", 31: "EID", 32: "NIMLOC",
	33: "SRV", 34: "ATMA", 35: "NAPTR", 36: "KX", 37: "CERT", 38: "A6", 39: "DNAME", 40: "SINK", 41: "OPT", 42: "APL",
	43: "DS", 44: "SSHFP", 45: "IPSECKEY", 46: "RRSIG", 47: "NSEC", 48: "DNSKEY", 49: "DHCID", 50: "NSEC3",
	51: "NSEC3PARAM", 52: "TLSA", 53: "SMIMEA", 55: "HIP", 56: "NINFO", 57: "RKEY", 58: "TALINK", 59: "CDS", 60: "CDNSKEY",
	61: "OPENPGPKEY", 62: "CSYNC", 63: "ZONEMD", 64: "SVCB", 65: "HTTPS", 66: "DSYNC", 99: "SPF", 100: "UINFO", 101: "UID",
	102: "GID", 103: "UNSPEC", 104: "NID", 105: "L32", 106: "L64", 107: "LP", 108: "EUI48", 109: "EUI64", 128: "NXNAME",
	249: "TKEY", 250: "TSIG", 251: "IXFR", 252: "AXFR", 253: "MAILB", 254: "MAILA", 255: "ANY", 256: "URI", 257: "CAA",
	258: "AVC", 259: "DOA", 260: "AMTRELAY", 261: "RESINFO", 262: "WALLET", 32768: "TA", 32769: "DLV",
}

var typeText = regexp.MustCompile(`^[A-Za-z0-9-]{1,16}$`)

// ParseType reads a mnemonic or TYPEnnn (RFC 3597 section 5), in any case.
func ParseType(text string) (Type, error) {
	t, known := lookupType(text)
	switch {
	case !known:
		return 0, refusal.Invalid("%s is not a record type: give names such as A,AAAA,TXT, or a number as in TYPE65280", refusal.Quote(text))
	case t == 0, t == 41, 128 <= t && t <= 255: // RFC 6895 section 3.1
		return 0, refusal.Invalid("no record in a zone has type %s: name the types to allow, or leave types empty for all", t)
	}
	return t, nil
}

func lookupType(text string) (Type, bool) {
	if !typeText.MatchString(text) {
		return 0, false
	}
	text = strings.ToUpper(text)
	if digits, numbered := strings.CutPrefix(text, "TYPE"); numbered {
		number, err := strconv.ParseUint(digits, 10, 16)
		return Type(number), err == nil
	}
	for t, mnemonic := range mnemonics {
		if mnemonic == text {
			return t, true
		}
	}
	return 0, false
}

func (t Type) String() string {
	if mnemonic, known := mnemonics[t]; known {
		return mnemonic
	}
	return "TYPE" + strconv.Itoa(int(t))
}
