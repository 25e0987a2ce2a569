package engine

import (
	"bytes"
	"encoding/json"
	"fmt"
	"regexp"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/tenantzone/tenantzone/integration/internal/stack"
	"github.com/tenantzone/tenantzone/integration/internal/stacktest"
)

// page is a page of the feed, as docs/internals/feed.md has it.
type page struct {
	Version string
	Reset   string
	More    bool
	Pool    *struct{ Nameservers []string }
	Tenants []feedTenant
}

type feedTenant struct {
	Name, Zone, ID string
	DeletedGrant   time.Time `json:"deleted_grant"`
	DeletedAt      time.Time `json:"deleted_at"`
	Zones          []feedZone
	DeletedZones   []feedZone `json:"deleted_zones"`
	Keys           []feedKey
}

type feedKey struct {
	Name, Secret      string
	Names             []string
	Types             []uint16
	ExpiresAt         time.Time `json:"expires_at"`
	ImportedAt        time.Time `json:"imported_at"`
	PreviousSecret    string    `json:"previous_secret"`
	PreviousExpiresAt string    `json:"previous_expires_at"`
}

type feedZone struct {
	Name      string
	CreatedAt time.Time `json:"created_at"`
	DeletedAt time.Time `json:"deleted_at"`
}

func poll(t *testing.T, s *stack.Site, pool, version string) page {
	t.Helper()
	p, err := stack.Decode[page](read(t, s.DNS, "dns/feed/"+pool, [2]string{"version", version}))
	require.NoError(t, err)
	return p
}

// follower returns a function that polls on from the present, and requires one changed tenant.
func follower(t *testing.T, s *stack.Site, pool string) func() feedTenant {
	t.Helper()
	version := poll(t, s, pool, "").Version
	return func() feedTenant {
		t.Helper()
		p := poll(t, s, pool, version)
		require.Empty(t, p.Reset)
		require.Len(t, p.Tenants, 1)
		version = p.Version
		return p.Tenants[0]
	}
}

func TestAPageHasTheDocumentedForm(t *testing.T) {
	t.Parallel()
	s := stacktest.SiteWithoutCA(t, stacktest.SharedHost(t))
	write(t, s.Operator, "pools/default", fields{"hostmaster": "dns.admin@example.net"})
	tenant := stacktest.Onboard(t, s, "tdemo", fields{"index": 2, "allow_update_from": "10.20.99.0/24"})
	write(t, s.Operator, "tenants/tdemo", fields{"index": 1, "force": true})
	require.NoError(t, s.Operator.Delete(t.Context(), "tenants/gone"))

	report(t, s, "server=ns1", "store=a", "position=a.1")
	response := read(t, s.DNS, "dns/feed/default")
	got, err := json.Marshal(response.Data)
	require.NoError(t, err)
	got = regexp.MustCompile(`\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d(\.\d{1,9})?Z`).ReplaceAll(got, []byte("T"))
	got = regexp.MustCompile(`"id":"[0-9a-f]{16}"`).ReplaceAll(got, []byte(`"id":"I"`))
	require.JSONEq(t, fmt.Sprintf(`{
		"format": 1, "version": %q, "reset": "start", "more": false, "time": "T",
		"domain": "mobile.example.net.", "mark": {"store": "a", "position": "a.1", "at": "T"}, "stamp": "T",
		"pool": {"name": "default", "updated_at": "T", "nameservers": ["ns1.mobile.example.net."], "primary": "ns1.mobile.example.net.",
			"catalog_zone": "default.mobile.example.net.catalog.invalid.", "update_server": %q,
			"hostmaster": "dns\\.admin.example.net.", "ttl": 3600, "negative_ttl": 10, "refresh": 3600, "retry": 600, "expire": 1209600},
		"tenants": [
			{"name": "tdemo", "id": "I", "zone": "tdemo.mobile.example.net.", "updated_at": "T",
				"zones": [{"name": "tdemo.mobile.example.net.", "created_at": "T"}, {"name": "129.20.10.in-addr.arpa.", "created_at": "T"}],
				"deleted_zones": [{"name": "130.20.10.in-addr.arpa.", "deleted_at": "T"}],
				"allow_update_from": ["10.20.99.0/24"], "max_records": 10000, "max_update_rate": 1000,
				"keys": [{"name": "tdemo.", "algorithm": "hmac-sha256", "secret": %q, "transfer": true}]},
			{"name": "gone", "zone": "gone.mobile.example.net.", "updated_at": "T", "deleted_at": "T"}]}`,
		response.Text("version"), s.DNSPort.V4(), tenant.Key.Secret), string(got))
}

func TestTheVersionMovesOnlyWithAChange(t *testing.T) {
	t.Parallel()
	s, _ := signingSite(t)
	version := poll(t, s, "default", "").Version
	require.NoError(t, s.Configure(t.Context()))
	write(t, s.Operator, "tenants/tdemo", fields{"index": 1, "networks": "", "metadata": fields{}})
	write(t, s.Operator, "sign/tdemo", fields{"csr": newCSR(t), "labels": "api"})
	idle := poll(t, s, "default", version)
	require.Equal(t, page{Version: version, Pool: idle.Pool}, idle)

	write(t, s.Operator, "pools/default", fields{"nameservers": "ns2.example.net"})
	changed := poll(t, s, "default", version)
	require.NotEqual(t, version, changed.Version)
	require.Equal(t, []string{"ns2.example.net."}, changed.Pool.Nameservers)
	require.Empty(t, changed.Tenants)
}

func TestDeletionsBetweenTwoPollsStillShow(t *testing.T) {
	t.Parallel()
	s := stacktest.SiteWithoutCA(t, stacktest.SharedHost(t))
	next := follower(t, s, "default")
	write(t, s.Operator, "tenants/tdemo", fields{"index": 1})
	first := next()

	write(t, s.Operator, "tenants/tdemo", fields{"index": nil, "force": true})
	write(t, s.Operator, "tenants/tdemo", fields{"index": 1})
	back := next()
	require.Equal(t, first.Zones[0], back.Zones[0])
	require.Equal(t, first.Keys, back.Keys)
	require.True(t, back.DeletedZones[0].DeletedAt.After(first.Zones[1].CreatedAt))
	require.True(t, back.Zones[1].CreatedAt.After(back.DeletedZones[0].DeletedAt))

	require.NoError(t, s.Operator.Delete(t.Context(), "tenants/tdemo"))
	write(t, s.Operator, "tenants/tdemo", nil)
	again := next()
	require.True(t, again.DeletedAt.After(back.Zones[1].CreatedAt))
	require.True(t, again.Zones[0].CreatedAt.After(again.DeletedAt))
	require.NotEqual(t, first.Keys, again.Keys)
	require.Equal(t, first.ID, back.ID)
	require.NotEqual(t, first.ID, again.ID)
	require.Equal(t, first.Zones[0].CreatedAt, again.DeletedGrant)

	require.NoError(t, s.Operator.Delete(t.Context(), "tenants/tdemo"))
	require.Equal(t, again.Zones[0].CreatedAt, next().DeletedGrant)
	require.NoError(t, s.Operator.Delete(t.Context(), "tenants/tdemo"))
	require.Zero(t, next().DeletedGrant, "the engine did not know the tenant that it deleted")
}

func TestAPoolLearnsOnlyOfItsOwnTenants(t *testing.T) {
	t.Parallel()
	s := stacktest.SiteWithoutCA(t, stacktest.SharedHost(t))
	require.Nil(t, poll(t, s, "edge", "").Pool)
	write(t, s.Operator, "pools/edge", fields{"nameservers": "ns.example.net", "addresses": "10.20.99.31"})
	inDefault, inEdge := follower(t, s, "default"), follower(t, s, "edge")

	write(t, s.Operator, "tenants/tdemo", nil)
	first := inDefault()
	keys := first.Keys
	require.Empty(t, poll(t, s, "edge", "").Tenants)

	write(t, s.Operator, "tenants/tdemo", fields{"pools": "edge,default"})
	require.Empty(t, inEdge().Keys, "a key is valid in one pool")
	require.Equal(t, keys, inDefault().Keys)

	write(t, s.Operator, "tenants/tdemo", fields{"pools": "edge", "force": true})
	require.Equal(t, keys, inEdge().Keys)
	left := inDefault()
	require.NotZero(t, left.DeletedAt)
	granted := first.Zones[0].CreatedAt
	require.Equal(t, feedTenant{Name: "tdemo", Zone: zone + ".", DeletedAt: left.DeletedAt, DeletedGrant: granted}, left)

	require.NoError(t, s.Operator.Delete(t.Context(), "tenants/unknown"))
	require.NotZero(t, inDefault().DeletedAt)
	require.NotZero(t, inEdge().DeletedAt)
}

func TestAFullListingComesInPagesWithWhatChangedMeanwhile(t *testing.T) {
	t.Parallel()
	s := stacktest.SiteWithoutCA(t, stacktest.SharedHost(t))
	const tenants = 20
	for i := range tenants {
		write(t, s.Operator, fmt.Sprint("tenants/t", i), fields{"networks": fmt.Sprintf("10.%d.0.0/17", i)})
	}
	first := poll(t, s, "default", "")
	require.True(t, first.More)
	require.NoError(t, s.Operator.Delete(t.Context(), "tenants/t0"))

	second := poll(t, s, "default", first.Version)
	require.Empty(t, second.Reset)
	require.False(t, second.More)
	zones := map[string]int{}
	for _, tenant := range append(first.Tenants, second.Tenants...) {
		zones[tenant.Name] = len(tenant.Zones)
	}
	require.Len(t, zones, tenants)
	require.Equal(t, 0, zones["t0"])
	require.Equal(t, 129, zones["t19"])
}

func TestAVersionFromElsewhereIsUnknown(t *testing.T) {
	t.Parallel()
	s, _ := signingSite(t)
	twin, _ := signingSite(t)
	empty := stacktest.EmptySite(t, stacktest.SharedHost(t))
	for _, version := range []string{
		poll(t, twin, "default", "").Version, poll(t, empty, "default", "").Version, poll(t, s, "edge", "").Version, "7", "a.b.c.d",
	} {
		p := poll(t, s, "default", version)
		require.Equal(t, "unknown", p.Reset, version)
		require.Len(t, p.Tenants, 1)
	}
	p := poll(t, empty, "default", poll(t, s, "default", "").Version)
	require.Equal(t, page{Version: p.Version, Reset: "unknown"}, p)
}

func TestARestoredSnapshotIsNoticedAfterNewWritesHavePassedTheOldOnes(t *testing.T) {
	t.Parallel()
	s := stacktest.SiteWithoutCA(t, stacktest.OwnHost(t))
	system := s.Host.Root.API.Sys()
	write(t, s.Operator, "tenants/kept", nil)
	shared := poll(t, s, "default", "").Version
	var snapshot bytes.Buffer
	require.NoError(t, system.RaftSnapshotWithContext(t.Context(), &snapshot))
	write(t, s.Operator, "tenants/lost", nil)
	lost := poll(t, s, "default", shared).Version

	require.NoError(t, system.RaftSnapshotRestoreWithContext(t.Context(), &snapshot, false))
	stacktest.Eventually(t, "the restore", func() error {
		names, err := s.Operator.List(t.Context(), "tenants")
		if err == nil && len(names) != 1 {
			return fmt.Errorf("the tenants are %v", names)
		}
		return err
	})

	for i := range 3 {
		require.Equal(t, "unknown", poll(t, s, "default", lost).Reset)
		sinceShared := poll(t, s, "default", shared)
		require.Empty(t, sinceShared.Reset)
		require.Len(t, sinceShared.Tenants, i)
		write(t, s.Operator, fmt.Sprint("tenants/new", i), nil)
	}
}
