package feed

import (
	"encoding/json"
	"fmt"
	"os"
	"regexp"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tenantzone/tenantzone/internal/dnsname"
)

// documented is the example page of the contract.
func documented(t testing.TB) []byte {
	doc, err := os.ReadFile("../../docs/internals/feed.md")
	require.NoError(t, err)
	return regexp.MustCompile("(?s)```json\n(.*?)```").FindSubmatch(doc)[1]
}

func TestANewerFormatIsRefused(t *testing.T) {
	assert.ErrorContains(t, (&Page{Format: Format + 1, Version: "v"}).Check(), "upgrade the DNS server")
	assert.ErrorContains(t, (&Page{}).Check(), "check mount")
}

func TestTheDocumentedPageIsAccepted(t *testing.T) {
	var page Page
	require.NoError(t, json.Unmarshal(documented(t), &page))
	require.NoError(t, page.Check())
	assert.Len(t, page.Tenants[0].Zones, 2)
}

func FuzzACheckedPageCanBeSaved(f *testing.F) {
	f.Add(documented(f))
	f.Fuzz(func(t *testing.T, raw []byte) {
		var page, again Page
		if json.Unmarshal(raw, &page) != nil || page.Check() != nil {
			return
		}
		if saved, err := json.Marshal(page); err == nil {
			require.NoError(t, json.Unmarshal(saved, &again))
			require.NoError(t, again.Check())
		}
	})
}

func TestAnEntryThatCannotBeReadCostsNoOther(t *testing.T) {
	var page Page
	require.NoError(t, json.Unmarshal([]byte(`{"format": 1, "version": "v", "time": "2030-01-01T00:00:00Z",
		"peers": [{"name": "p", "address": "somewhere", "key": {"name": "p.pool."}}],
		"tenants": [
			{"name": "a", "zone": "a.test.", "peers": [{"name": "mute", "key": {"secret": "AA=="}}], "keys": [
				{"name": "pattern.", "secret": "AA==", "names": ["{x}.a.test."]}, {"name": "type.", "secret": "AA==", "types": [70000]},
				{"name": "bare."}, {"name": "good.", "secret": "AA=="}]},
			{"name": "b", "zone": "b.test.", "allow_update_from": ["anywhere"]},
			{"name": "c", "zone": "c.test."}]}`), &page))
	require.NoError(t, page.Check())
	assert.Len(t, page.Faults, 6)
	require.Len(t, page.Tenants, 2)
	assert.Equal(t, "[good.] [b.test.]", fmt.Sprint([]dnsname.Name{page.Tenants[0].Keys[0].Name}, page.Unreadable))
	assert.Len(t, page.Tenants[0].Keys, 1)
	assert.Empty(t, page.Tenants[0].Peers)
	assert.Equal(t, []Peer{{Name: "p", Key: Key{Name: dnsname.MustParse("p.pool.")}, DeletedAt: page.Time}}, page.Peers)
}

func TestAChangedKeyThatCannotBeReadIsDeleted(t *testing.T) {
	var page Page
	require.NoError(t, json.Unmarshal([]byte(`{"format": 2, "version": "v", "keys": [
		{"zone": "a.test.", "changed": [{"name": "pattern.", "secret": "AA==", "names": ["{x}."]}, {"name": "good.", "secret": "AA=="}]},
		{"zone": "b.test.", "deleted": "all"}]}`), &page))
	assert.Len(t, page.Faults, 2)
	require.Len(t, page.Keys, 1)
	assert.Len(t, page.Keys[0].Changed, 1)
	assert.Equal(t, "[pattern.] [b.test.]", fmt.Sprint(page.Keys[0].Deleted, page.Unreadable))
}
