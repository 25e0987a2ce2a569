package zonefile

import (
	"strings"
	"testing"

	"github.com/miekg/dns"
	"github.com/stretchr/testify/require"
)

func TestATransferIsTidiedAsAClientWouldReadIt(t *testing.T) {
	var all []dns.RR
	for line := range strings.Lines(`Lab.Test. 60 SOA ns. me. 7 1 1 1 1
		WWW.lab.test. 300 A 192.0.2.1
		www.lab.test. 60 A 192.0.2.2
		long.lab.test. 4294967295 A 192.0.2.3
		www.other.test. 60 A 192.0.2.4
		lab.test. 60 ZONEMD 7 1 1 ` + strings.Repeat("ab", 48) + `
		lab.test. 60 TYPE65401 \# 1 00`) {
		rr, err := dns.NewRR(strings.TrimSpace(line))
		require.NoError(t, err)
		all = append(all, rr)
	}
	_, err := FromTransfer("other.test.", all)
	require.ErrorContains(t, err, "not with the SOA of other.test.")

	file, err := FromTransfer("lab.test.", all)
	require.NoError(t, err)
	require.EqualValues(t, 7, file.SOA.Serial)
	require.Len(t, file.Records, 4)
	for i, want := range []string{"www.lab.test.\t60\t", "www.lab.test.\t60\t", "long.lab.test.\t0\t"} {
		require.Contains(t, file.Records[i].String(), want)
	}
	notes := strings.Join(file.Notes(), "; ")
	require.Contains(t, notes, "1 SOA, 1 ZONEMD; skipped 1 records that lie outside the zone; 1 records are PowerDNS's")
}
