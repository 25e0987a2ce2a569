package scope

import (
	"encoding/json"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

var zones = []string{"t.example.net", "2.0.192.in-addr.arpa"}

func TestAPatternIsRelativeUnlessItEndsInADot(t *testing.T) {
	for text, absolute := range map[string]string{
		"WWW": "www.t.example.net.", "@": "t.example.net.", "**": "**.t.example.net.", `\*.apps`: `\*.apps.t.example.net.`,
		"_acme-challenge.*": "_acme-challenge.*.t.example.net.", "T.Example.NET.": "t.example.net.",
		"**.0/25.2.0.192.in-addr.arpa.": "**.0/25.2.0.192.in-addr.arpa.",
	} {
		pattern, err := ParseEntry(text, zones)
		require.NoError(t, err)

		// This is the form that the engine stores.
		stored := fmt.Sprintf(`{"written": %q, "absolute": %q}`, strings.ToLower(text), absolute)
		written, err := json.Marshal(pattern)
		require.NoError(t, err)
		require.JSONEq(t, stored, string(written))
		var read Entry
		require.NoError(t, json.Unmarshal([]byte(stored), &read))
		require.Equal(t, pattern, read)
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
			_, err := ParseEntry(text, zones)
			require.ErrorContains(t, err, cause, text)
		}
	}
}

// spellings returns every name of up to depth labels from an alphabet, under the first zone.
func spellings(depth int, alphabet ...string) []string {
	names := []string{zones[0] + "."}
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
		if pattern, err := ParseEntry(text, zones); err == nil {
			expression := regexp.MustCompile("^" + toRegexp.Replace(text) + "$")
			misses := func(name string) bool { return !expression.MatchString(name) }
			matches[pattern.Absolute] = slices.DeleteFunc(slices.Clone(names), misses)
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

func FuzzAParsedPatternStaysInTheZonesAndFitsTheFeed(f *testing.F) {
	for _, seed := range []string{"@", "**.K8s", `\*.*`, "*.2.0.192.in-addr.arpa.", "**.example.net.", "\u212a"} {
		f.Add(seed)
	}
	const label = `(\*|\\\*|[a-z0-9_/-]{1,63})`
	inFeed := regexp.MustCompile(`^(\*\*\.)?(` + label + `\.)*(t\.example\.net|2\.0\.192\.in-addr\.arpa)\.$`)
	f.Fuzz(func(t *testing.T, text string) {
		pattern, err := ParseEntry(text, zones)
		if err != nil {
			require.Regexp(t, `^[ -~]+$`, err.Error())
			return
		}
		require.Regexp(t, inFeed, pattern.Absolute.String())
		again, err := ParseEntry(pattern.String(), zones)
		require.NoError(t, err)
		require.Equal(t, pattern, again)
	})
}
