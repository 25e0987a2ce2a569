package journal_test

import (
	"net/netip"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/tenantzone/tenantzone/coredns-plugin/internal/dnstest"
	"github.com/tenantzone/tenantzone/coredns-plugin/internal/journal"
)

var apex = dnstest.Name("@")

func sample(t testing.TB) journal.Entry {
	origin := journal.Origin{
		Time: time.Unix(1800000000, 5).UTC(), Cause: journal.Update, Key: dnstest.Name("z."), Source: netip.MustParseAddr("192.0.2.9"),
	}
	return journal.NewEntry(origin, dnstest.Put(t, dnstest.Zone(t, "a TXT x"), "a 5 TXT y", "@ MX 1 a"))
}

func TestAnEntryComesBackWholeOrNotAtAll(t *testing.T) {
	raw := sample(t).Encode(apex)
	got, err := journal.Decode(raw, apex)
	require.NoError(t, err)
	require.Equal(t, sample(t), got)
	for n := range raw {
		_, err := journal.Decode(raw[:n], apex)
		require.ErrorIs(t, err, journal.ErrDamaged)
	}
}

func FuzzDecode(f *testing.F) {
	f.Add(sample(f).Encode(apex))
	f.Fuzz(func(t *testing.T, raw []byte) {
		if e, err := journal.Decode(raw, apex); err == nil {
			again, err := journal.Decode(e.Encode(apex), apex)
			require.NoError(t, err)
			require.Equal(t, e, again)
		}
	})
}
