package zonefile

import (
	"strings"
	"testing"

	"github.com/miekg/dns"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestTooManyRecordsAreRefusedBeforeAnyIsMade(t *testing.T) {
	// The data is not valid, so the parser would stop in line 1.
	_, err := Read(strings.Repeat("a A\n", MaxRecords+1), "example.", DotlessIsError)
	assert.EqualError(t, err, "line 1000001: there are more than 1000000 records: import the file in parts")
	assert.NoError(t, checkCount("@ NS a\n@ RRSIG x\n; note\n"+strings.Repeat("a A\n", MaxRecords)))
}

func TestTheBudgetCountsWhatARecordTakesInMemory(t *testing.T) {
	emptyStrings := &dns.TXT{Hdr: dns.RR_Header{Name: "example.", Rrtype: dns.TypeTXT}, Txt: make([]string, 1<<15)}
	var budget Budget
	for range maxWrittenOut/(fieldBytes<<15) - 1 {
		require.NoError(t, budget.Add("example.", emptyStrings))
	}
	assert.ErrorContains(t, budget.Add("example.", emptyStrings), "more than 192 MiB")
}

func TestSigningLeavesAZoneItsWholeBudget(t *testing.T) {
	address := &dns.A{Hdr: dns.RR_Header{Name: "a.example.", Rrtype: dns.TypeA}}
	signature := &dns.RRSIG{Hdr: dns.RR_Header{Name: "a.example.", Rrtype: dns.TypeRRSIG}, Signature: strings.Repeat("A", 344)}
	budget := Budget{records: MaxRecords - 1, bytes: maxWrittenOut - 100, signing: maxSigning - 2}
	require.NoError(t, budget.Add("example.", signature))
	require.NoError(t, budget.Add("example.", address))
	require.NoError(t, budget.Add("example.", signature))
	assert.ErrorContains(t, budget.Add("example.", signature), "records of signing")
}

func TestOneEndlessRecordIsRefused(t *testing.T) {
	_, err := Read("a TXT (\n"+strings.Repeat("x\n", maxWords)+")", "example.", DotlessIsError)
	assert.ErrorContains(t, err, "line 1: the record has more than 140000 words")
}

func TestNotesPastTheFirstAreCounted(t *testing.T) {
	file, err := Read(strings.Repeat("a.@ A 192.0.2.1\n", maxNotes+7), "example.", DotlessIsError)
	require.NoError(t, err)
	assert.Equal(t, []string{"and 7 more notes"}, file.Notes()[maxNotes:])
}
