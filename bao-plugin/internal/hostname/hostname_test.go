package hostname

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestContainmentGoesByLabels(t *testing.T) {
	zone := Must("t.example.net")
	for name, depth := range map[string]int{
		"T.Example.Net.": 0, "a.t.example.net": 1, "a.b.t.example.net": 2, "at.example.net": -1, "example.net": -1, "t.example.net.org": -1,
	} {
		require.Equal(t, depth, Must(name).Below(zone), name)
	}
	require.False(t, zone.Within(Name{}))
}

func FuzzAParsedNameIsItsInputInLowerCaseLDH(f *testing.F) {
	for _, seed := range []string{"Example.NET.", "xn--bcher-kva.example", "\u212a.net", "a..b", `a\.b`, "a.."} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		name, err := Parse(text)
		if err != nil {
			require.Regexp(t, `^[ -~]+$`, err.Error())
			return
		}
		require.Regexp(t, `^[A-Za-z0-9-]{1,63}(\.[A-Za-z0-9-]{1,63})*\.?$`, text)
		require.Equal(t, strings.ToLower(strings.TrimSuffix(text, ".")), name.String())
	})
}
