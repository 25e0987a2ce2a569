package declaration

import (
	"fmt"
	"maps"
	"strconv"
	"strings"

	"github.com/miekg/dns"
)

// typeNames is the engine's name for each record type that has one. It reads the others back as TYPEnnn.
var typeNames = func() map[uint16]string {
	// These are in IANA's registry, and the DNS library lacks them.
	names := map[uint16]string{11: "WKS", 22: "NSAP", 38: "A6", 40: "SINK", 66: "DSYNC", 259: "DOA", 262: "WALLET"}
	maps.Copy(names, dns.TypeToString)
	delete(names, dns.TypeReserved)
	return names
}()

// recordType reads a type's name or TYPEnnn (RFC 3597 section 5), in any case.
func recordType(typed string) (string, error) {
	code := typeCode(strings.ToUpper(typed))
	if code == 0 || code == dns.TypeOPT || 128 <= code && code <= 255 { // RFC 6895 section 3.1
		return "", fmt.Errorf("%.80q is not the type of a record in a zone: give one such as A, TXT or TYPE65280", typed)
	}
	if name, named := typeNames[code]; named {
		return name, nil
	}
	return fmt.Sprintf("TYPE%d", code), nil
}

// typeCode returns 0 for text that is no type.
func typeCode(upper string) uint16 {
	for code, name := range typeNames {
		if name == upper {
			return code
		}
	}
	digits, numbered := strings.CutPrefix(upper, "TYPE")
	code, err := strconv.ParseUint(digits, 10, 16)
	if !numbered || err != nil {
		return 0
	}
	return uint16(code)
}
