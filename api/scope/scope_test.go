package scope_test

import (
	"strings"
	"testing"

	"github.com/miekg/dns"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tenantzone/tenantzone/api/scope"
	"github.com/tenantzone/tenantzone/internal/dnsname"
)

const origin = "z.test."

// inZone reads a name as a zone file does.
func inZone(text string) dnsname.Name {
	if !dns.IsFqdn(text) {
		text = strings.TrimPrefix(text+"."+origin, "@.")
	}
	return dnsname.MustParse(text)
}

// names is a scope of patterns below the test zone.
func names(t *testing.T, patterns ...string) (s scope.Scope) {
	for _, text := range patterns {
		var p scope.Pattern
		require.NoError(t, p.UnmarshalText([]byte(strings.TrimPrefix(text+"."+origin, "@."))))
		s.Names = append(s.Names, p)
	}
	return s
}

func TestAPatternMatchesItsNamesAndNoOthers(t *testing.T) {
	all := []string{"@", "www", "WWW", "wwww", "*", "a.www", "b.a.www", "*.www", "_acme.www", "_acme.a.www", `a\.www`, "www.other."}
	for pattern, want := range map[string]string{
		"@":       "@",
		"www":     "www WWW",
		"*":       `www WWW wwww * a\.www`,
		`\*`:      "*",
		"_acme.*": "_acme.www",
		"**.www":  "a.www b.a.www *.www _acme.www _acme.a.www",
		"*.*.www": "b.a.www _acme.a.www",
	} {
		var got []string
		for _, name := range all {
			if names(t, pattern).HasName(inZone(name)) {
				got = append(got, name)
			}
		}
		assert.Equal(t, want, strings.Join(got, " "), pattern)
	}
}

func TestOnlyAKeyWithTheWholeSubtreeMayHandItOver(t *testing.T) {
	for _, rrtype := range []uint16{dns.TypeNS, dns.TypeDNAME} {
		sub := inZone("sub")
		assert.Contains(t, names(t, "sub").Denies(sub, rrtype), "all names below")
		assert.Contains(t, names(t, "sub", "*.sub").Denies(sub, rrtype), "all names below")
		assert.Contains(t, names(t, "**.sub").Denies(sub, rrtype), "outside the key's names")
		assert.Empty(t, names(t, "sub", "**.sub").Denies(sub, rrtype))
		assert.Empty(t, names(t, "**").Denies(sub, rrtype))
	}
}

func FuzzAPatternNeverMatchesTheRootOrChangesInStorage(f *testing.F) {
	for _, seed := range []string{"a.b.", "**.a.", `\*.a.`, "*.*.", "**.", ".", "", "a.**.b.", "A.", "a..b."} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		var p scope.Pattern
		if p.UnmarshalText([]byte(text)) != nil {
			return
		}
		s := scope.Scope{Names: []scope.Pattern{p}}
		require.False(t, s.HasName(dnsname.Root))
		if example, err := dnsname.Parse(strings.NewReplacer("**", "x.y", `\*`, "*").Replace(text)); err == nil {
			require.True(t, s.HasName(example))
		}
		stored, err := p.MarshalText()
		require.NoError(t, err)
		require.Equal(t, text, string(stored))
	})
}
