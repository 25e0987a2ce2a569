package hostname

import (
	"strings"

	"github.com/tenantzone/tenantzone/bao-plugin/internal/refusal"
)

const wildcardPrefix = "*."

// Host is a name in a certificate: Base itself, or as a wildcard every name one label below it (RFC 9525 section 6.3).
type Host struct {
	Base     Name
	Wildcard bool
}

// ParseHost is Parse for a name whose first label may be an asterisk.
func ParseHost(text string) (Host, error) {
	rest, wildcard := strings.CutPrefix(text, wildcardPrefix)
	if strings.Contains(rest, "*") {
		return Host{}, refusal.Invalid("%s is not a usable wildcard: use one asterisk, as the whole first label", refusal.Quote(text))
	}
	base, err := Parse(rest)
	if err != nil {
		return Host{}, err
	}
	host := Host{base, wildcard}
	if size := len(host.String()); size > maxName {
		return Host{}, refusal.Invalid("name %s has %d bytes: use at most %d", refusal.Quote(text), size, maxName)
	}
	return host, nil
}

// Below returns how many labels the names that h matches lie below zone, or -1 if any of them is outside it.
func (h Host) Below(zone Name) int {
	depth := h.Base.Below(zone)
	if h.Wildcard && depth >= 0 {
		depth++
	}
	return depth
}

func (h Host) String() string {
	if h.Wildcard {
		return wildcardPrefix + h.Base.text
	}
	return h.Base.text
}
