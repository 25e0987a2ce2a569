package keyscope

import (
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/tenantzone/tenantzone/bao-plugin/internal/dnsname"
)

var zones = []dnsname.Name{dnsname.Must("t.example.net"), dnsname.Must("2.0.192.in-addr.arpa")}

func TestAPatternIsRelativeUnlessItEndsInADot(t *testing.T) {
	for text, absolute := range map[string]string{
		"WWW": "www.t.example.net.", "@": "t.example.net.", "**": "**.t.example.net.", `\*.apps`: `\*.apps.t.example.net.`,
		"_acme-challenge.*": "_acme-challenge.*.t.example.net.", "T.Example.NET.": "t.example.net.",
		"**.0/25.2.0.192.in-addr.arpa.": "**.0/25.2.0.192.in-addr.arpa.",
	} {
		pattern, err := ParsePattern(text, zones)
		require.NoError(t, err)
		require.Equal(t, Pattern{strings.ToLower(text), absolute}, pattern)
	}
}

func TestABadPatternIsRefusedWithItsCause(t *testing.T) {
	for cause, texts := range map[string][]string{
		"empty label":          {"", ".", "a..b", ".a", "a.."},
		"misplaced asterisk":   {"a.**", "web*", "***", "**.**"},
		"is not a pattern":     {"a b", "\u212a", `a\.b`, "a.@", "@.", "a\n", strings.Repeat("a", 64)},
		"is too long":          {strings.Repeat("a.", 120) + "a"},
		"not inside a zone":    {"www.", "*.example.net.", "**.example.net.", "www.*.example.net.", "at.example.net.", "**."},
		"full name with a dot": {"www.t.example.net", "T.example.net", "*.2.0.192.in-addr.arpa"},
	} {
		for _, text := range texts {
			_, err := ParsePattern(text, zones)
			require.ErrorContains(t, err, cause, text)
		}
	}
}

// spellings returns every name of up to depth labels from an alphabet, under the first zone.
func spellings(depth int, alphabet ...string) []string {
	names := []string{zones[0].Absolute()}
	if depth > 0 {
		for _, parent := range spellings(depth-1, alphabet...) {
			for _, label := range alphabet {
				names = append(names, label+"."+parent)
			}
		}
	}
	return names
}

func TestOnePatternCoversAnotherExactlyWhenItMatchesAllOfItsNames(t *testing.T) {
	names := spellings(4, "a", "other", asterisk)
	toRegexp := strings.NewReplacer(asterisk, `\\\*`, anyLabels, `.+`, anyLabel, `[^.]+`, ".", `\.`)
	matches := map[Pattern][]string{}
	for _, text := range spellings(3, "a", asterisk, anyLabel, anyLabels) {
		if pattern, err := ParsePattern(text, zones); err == nil {
			expression := regexp.MustCompile("^" + toRegexp.Replace(text) + "$")
			matches[pattern] = slices.DeleteFunc(slices.Clone(names), func(name string) bool { return !expression.MatchString(name) })
		}
	}
	require.Len(t, matches, 53)
	for outer, wide := range matches {
		for inner, narrow := range matches {
			escapes := slices.ContainsFunc(narrow, func(name string) bool { return !slices.Contains(wide, name) })
			require.Equal(t, !escapes, outer.Covers(inner), "%s and %s", outer, inner)
		}
	}
}

func TestATypeIsAMnemonicOrANumberThatARecordCanHave(t *testing.T) {
	for text, want := range map[string]Type{"a": 1, "Aaaa": 28, "nsap-ptr": 23, "type16": 16, "TYPE65280": 65280} {
		got, err := ParseType(text)
		require.NoError(t, err)
		require.Equal(t, want, got)
	}
	for cause, texts := range map[string][]string{
		"is not a record type": {"", "16", "TYPE", "TYPE65536", "TYPE-1", "A AAAA", "\u017frv", "*"},
		"leave types empty":    {"ANY", "axfr", "OPT", "TYPE0", "TYPE200"},
	} {
		for _, text := range texts {
			_, err := ParseType(text)
			require.ErrorContains(t, err, cause, text)
		}
	}
}

func FuzzAParsedPatternStaysInTheZonesAndFitsTheFeed(f *testing.F) {
	for _, seed := range []string{"@", "**.K8s", `\*.*`, "*.2.0.192.in-addr.arpa.", "**.example.net.", "\u212a"} {
		f.Add(seed)
	}
	const label = `(\*|\\\*|[a-z0-9_/-]{1,63})`
	inFeed := regexp.MustCompile(`^(\*\*\.)?(` + label + `\.)*(t\.example\.net|2\.0\.192\.in-addr\.arpa)\.$`)
	f.Fuzz(func(t *testing.T, text string) {
		pattern, err := ParsePattern(text, zones)
		if err != nil {
			require.Regexp(t, `^[ -~]+$`, err.Error())
			return
		}
		require.Regexp(t, inFeed, pattern.Absolute)
		again, err := ParsePattern(pattern.String(), zones)
		require.NoError(t, err)
		require.Equal(t, pattern, again)
	})
}

func FuzzAParsedTypeReadsBackAsItself(f *testing.F) {
	for _, seed := range []string{"txt", "TYPE001", "TYPE65535", "any"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		parsed, err := ParseType(text)
		if err != nil {
			require.Regexp(t, `^[ -~]+$`, err.Error())
			return
		}
		again, err := ParseType(parsed.String())
		require.NoError(t, err)
		require.Equal(t, parsed, again)
	})
}
