package mirror

import (
	"fmt"
	"testing"

	"github.com/miekg/dns"
	"github.com/stretchr/testify/require"
)

func choose(t *testing.T, lines ...string) selection {
	t.Helper()
	chosen, err := (&selector{
		zone: zone, maxRecords: DefaultMaxRecords,
		isChild: func(name string) (bool, error) { return name == "child."+zone, nil },
	}).choose(parse(t, lines...))
	require.NoError(t, err)
	return chosen
}

func numbered(format string, count int) (lines []string) {
	for i := range count {
		lines = append(lines, fmt.Sprintf(format, i))
	}
	return lines
}

func TestWhatIsLeftOutIsNamed(t *testing.T) {
	kept := []string{"lab NS ns.lab", "ns.lab A 192.0.2.1", "old DNAME example.org.", "* AAAA 2001:db8::1", "_sip._tcp TXT x"}
	for line, reason := range map[string]string{
		"a A 10.0.0.1":                  "--private",
		"a A 100.64.0.1":                "--private",
		"a A 127.0.0.1":                 "--private",
		"a A 0.0.0.0":                   "--private",
		"a AAAA fd00::1":                "--private",
		"a AAAA fe80::1":                "--private",
		"a AAAA ::ffff:192.168.0.1":     "--private",
		"a HTTPS 1 . ipv4hint=10.0.0.1": "--private",
		"a SVCB 1 . ipv6hint=fd00::1":   "--private",
		`a\.b TXT x`:                    "only names of",
		"a.*.b TXT x":                   "only names of",
		"_tenantctl NS ns.example.org.": "kept for markers",
		"a._tenantctl.b TXT x":          "kept for markers",
		"child NS ns.example.org.":      "child zone",
		"lab DS 1 13 2 00":              "DS records",
		`a TYPE65402 \# 1 00`:           "private use",
		"lab TXT x":                     "hidden by lab.",
		"www.lab A 192.0.2.2":           "hidden by lab.",
		"deep.lab NS ns.example.org.":   "hidden by lab.",
		"www.old A 192.0.2.2":           "hidden by old.",
	} {
		chosen := choose(t, append([]string{line}, kept...)...)
		require.Equal(t, choose(t, kept...).wanted.Text(), chosen.wanted.Text(), line)
		require.Len(t, chosen.wanted, len(kept), line)
		require.Len(t, chosen.skipped, 1, line)
		require.Contains(t, chosen.skipped[0].Reason, reason, line)
	}
	require.Empty(t, choose(t, "@ DNAME example.org.").wanted)
	require.Empty(t, choose(t, "child NS ns.child", "ns.child A 192.0.2.1").wanted)
}

func TestMarkersAreLeftOutInSilence(t *testing.T) {
	chosen := choose(t, `a TXT "tenantctl-sync=1" "owner=x"`, `b TXT "tenantctl-" "mirror=1 owner=x"`, "a TXT mine")
	require.Equal(t, choose(t, "a TXT mine"), chosen)
}

func TestATypeThatTheProviderLacksIsNamed(t *testing.T) {
	chosen, err := (&selector{zone: zone, maxRecords: 1, types: []uint16{dns.TypeA}}).choose(parse(t, "a A 192.0.2.1", "a HINFO x y"))
	require.NoError(t, err)
	require.Len(t, chosen.wanted["a."+zone], 1)
	require.Contains(t, chosen.skipped[0].Reason, "cannot store HINFO")
}

func TestTheLimitsHoldExactly(t *testing.T) {
	require.Len(t, choose(t, numbered("h%d TXT x", DefaultMaxRecords)...).wanted, DefaultMaxRecords)
	require.ErrorContains(t, choose(t, numbered("h%d TXT x", DefaultMaxRecords+1)...).tooLarge, "501 records")
	require.ErrorContains(t, choose(t, numbered("h%d NS ns.example.org.", DefaultMaxRecords+1)...).tooLarge, "501 delegations")
	require.Len(t, choose(t, numbered("a TXT %d", maxPerName)...).wanted, 1)
	require.Empty(t, choose(t, numbered("a TXT %d", maxPerName+1)...).wanted)
	skipped := choose(t, numbered("h%d A 10.0.0.1", maxNotes+7)...).skipped
	require.Equal(t, "7 more are left out, and not named here", skipped[maxNotes].Reason)
}
