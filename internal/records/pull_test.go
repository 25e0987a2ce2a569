package records

import (
	"testing"

	"github.com/miekg/dns"
	"github.com/stretchr/testify/require"
)

func TestTheLedgerOfAnEarlierReleaseStillNamesItsRecords(t *testing.T) {
	earlier, err := loadLedger("testdata/ledger1.json")
	require.NoError(t, err)
	for text, brought := range map[string]bool{
		"www.lab.test. 60 CNAME mail.lab.test.": true,
		"www.lab.test. 99 CNAME MAIL.lab.test.": true,
		"www.lab.test. 60 CNAME web.lab.test.":  false,
		`note.lab.test. 60 TXT "Text"`:          true,
		`note.lab.test. 60 TXT "text"`:          false,
	} {
		rr, err := dns.NewRR(text)
		require.NoError(t, err)
		require.Equal(t, brought, earlier.has(rr), text)
	}
}
