package records

import (
	"strings"
	"testing"

	"github.com/miekg/dns"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func FuzzALineGivesItsTextRecordBack(f *testing.F) {
	for _, seed := range []string{"v=spf1 -all", "", " a ", `"a"`, `a\b`, "a\nb\xff", "“a”", strings.Repeat("é", 300)} {
		f.Add(seed, "")
		f.Add(seed, "second")
	}
	f.Fuzz(func(t *testing.T, first, second string) {
		txt := TXT(zone, first[:min(len(first), 1000)], 60)
		if second != "" {
			txt.Txt = append(txt.Txt, TXT(zone, second[:min(len(second), 1000)], 60).Txt...)
		}
		rr, err := normal(txt)
		require.NoError(t, err)
		line := Line(rr)
		assert.Equal(t, strings.TrimSpace(line), line)
		assert.NotContains(t, line, "\n")
		back, err := nameEdit{emptyZone(t), zone, Values{Type: dns.TypeTXT, TTL: 60}}.parseLine(line)
		require.NoError(t, err, line)
		assert.Equal(t, rr.String(), back.String())
	})
}
