package journal_test

import (
	"net/netip"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/tenantzone/tenantzone/api/history"
	"github.com/tenantzone/tenantzone/coredns-plugin/internal/dnstest"
	"github.com/tenantzone/tenantzone/coredns-plugin/internal/journal"
	"github.com/tenantzone/tenantzone/coredns-plugin/internal/zone"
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

// The bytes of these entries never change, since every release must read them.
func TestAStoredEntryWithItsPersonAndFlagsOpens(t *testing.T) {
	const stored = "\x05\x81\x02\x02\x01z" + // the time, the cause with its flags, and the key
		"\x1b\x00\x00\x00\x00\x00\x00\x00\x00\x00\x00\xff\xff\xc0\x00\x02\x09\x07\x01\x02id\x05alice" + // the sender
		"\x01\x02\x00\x01\x00\x10\x3c\x02\x01x" // the serials and the records
	want := journal.Entry{
		Origin: journal.Origin{
			Time: time.Unix(0, 5).UTC(), Cause: journal.Update, Key: dnstest.Name("z."), Source: netip.MustParseAddr("192.0.2.9"),
			Command: 7, Person: &history.Person{EntityID: "id", EntityName: "alice", Operator: true},
		},
		From: 1, To: 2, Added: []zone.RR{{Owner: apex, Type: 16, TTL: 60, Data: "\x01x"}}, Stripped: true,
	}
	got, err := journal.Decode([]byte(stored), apex)
	require.NoError(t, err)
	require.Equal(t, want, got)
	require.Equal(t, stored, string(want.Encode(apex)))

	got, err = journal.Decode([]byte("\x05\x81\x04\x00\x00\x00\x00\x00\x00"), apex)
	require.NoError(t, err)
	require.Equal(t, journal.Entry{Origin: journal.Origin{Time: want.Time, Cause: journal.Update}}.Mark(), got)
}

func TestAnotherSenderCannotAddToAChange(t *testing.T) {
	own := journal.Origin{Time: time.Unix(1, 0), Command: 7, Key: dnstest.Name("z."), Person: &history.Person{EntityID: "id"}}
	later, otherKey, nobody := own, own, own
	later.Time, otherKey.Key, nobody.Person = time.Unix(2, 0), dnstest.Name("y."), nil
	require.Equal(t, own.ChangeID(), later.ChangeID())
	require.NotEqual(t, own.ChangeID(), otherKey.ChangeID())
	require.NotEqual(t, own.ChangeID(), nobody.ChangeID())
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
