package engine

import (
	"bytes"
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/tenantzone/tenantzone/integration/internal/stack"
	"github.com/tenantzone/tenantzone/integration/internal/stacktest"
)

// answer is a page with what the engine says to a report.
type answer struct {
	page
	Time  time.Time
	Stamp string
	Mark  *mark
}

type mark struct {
	Store, Position string
	At              time.Time
}

type listedServer struct {
	Name, Version, Store, Position, State, Reason string

	LastPoll           time.Time         `json:"last_poll"`
	RevivedKeys        []string          `json:"revived_keys"`
	RevivedKeyCount    int               `json:"revived_key_count"`
	RevivedKeyPaths    map[string]string `json:"revived_key_paths"`
	ContestedZones     []string          `json:"contested_zones"`
	ContestedZoneCount int               `json:"contested_zone_count"`
	OrphanZones        []string          `json:"orphan_zones"`
	OrphanZoneCount    int               `json:"orphan_zone_count"`
}

type serverList struct {
	Mark    *mark
	Servers []listedServer
}

// report polls the pool default with fields that are each written name=value.
func report(t *testing.T, s *stack.Site, pairs ...string) answer {
	t.Helper()
	var query [][2]string
	for _, pair := range pairs {
		name, value, _ := strings.Cut(pair, "=")
		query = append(query, [2]string{name, value})
	}
	got, err := stack.Decode[answer](read(t, s.DNS, "dns/feed/default", query...))
	require.NoError(t, err)
	return got
}

func servers(t *testing.T, s *stack.Site) serverList {
	t.Helper()
	list, err := stack.Decode[serverList](read(t, s.Operator, "pools/default/servers"))
	require.NoError(t, err)
	return list
}

func requireNotice(t *testing.T, s *stack.Site, open bool) {
	t.Helper()
	_, err := s.Operator.Read(t.Context(), "restored")
	gauge := "\ntenant_pki_restored 1\n"
	if open {
		require.NoError(t, err)
	} else {
		require.Equal(t, http.StatusNotFound, stack.Status(err), "%v", err)
		gauge = "\ntenant_pki_restored 0\n"
	}
	metrics, err := s.Operator.File(t.Context(), "metrics")
	require.NoError(t, err)
	require.Contains(t, string(metrics), gauge)
}

func TestTheFirstStoreGetsTheMarkAndOnlyItsFollowerMovesIt(t *testing.T) {
	t.Parallel()
	s := stacktest.SiteWithoutCA(t, stacktest.SharedHost(t))
	start := report(t, s)
	require.Nil(t, start.Mark)
	require.Equal(t, serverList{Servers: []listedServer{}}, servers(t, s))

	first := report(t, s, "server=ns1", "store=a", "position=a.1")
	require.Equal(t, &mark{"a", "a.1", first.Time}, first.Mark)
	require.Equal(t, first.Mark, report(t, s, "server=ns2", "store=b", "position=b.9").Mark)
	foreign := report(t, s, "server=foreign", "store=c", "position=c.1", "follows=a.1", "domains=example.org.")
	require.Equal(t, first.Mark, foreign.Mark)
	second := report(t, s, "server=ns1", "store=a", "position=a.2", "follows=a.1", "domains="+stack.Domain+".")
	require.Equal(t, &mark{"a", "a.2", second.Time}, second.Mark)
	require.Equal(t, start.Version, second.Version)

	list := servers(t, s)
	require.Equal(t, second.Mark, list.Mark)
	require.Equal(t, "serving", list.Servers[0].State)
	require.Equal(t, "held_back new_store", list.Servers[1].State+" "+list.Servers[1].Reason)
	names, err := s.Operator.List(t.Context(), "pools/default/servers")
	require.NoError(t, err)
	require.Equal(t, []string{"ns1", "ns2"}, names)

	// A pool that is made again starts with no mark, and that is no restore.
	require.NoError(t, s.Operator.Delete(t.Context(), "pools/default"))
	_, err = s.Operator.Read(t.Context(), "pools/default/servers")
	require.ErrorContains(t, err, "there is no pool")
	require.NoError(t, s.Configure(t.Context()))
	require.Equal(t, serverList{Servers: []listedServer{}}, servers(t, s))
	again := report(t, s, "server=ns2", "store=b", "position=b.9", "version="+second.Version, "stamp="+second.Stamp)
	require.Equal(t, "b", again.Mark.Store)
	requireNotice(t, s, false)
}

func TestTheOperatorAloneReadsAReportWithThePathsOfItsKeys(t *testing.T) {
	t.Parallel()
	s := stacktest.SiteWithoutCA(t, stacktest.SharedHost(t))
	tenant := stacktest.Onboard(t, s, "tdemo", fields{"index": 1})
	paths, names := map[string]string{}, []string{"gone."}
	for path, body := range map[string]fields{
		"tenants/tdemo/keys/kea": {"key_name": "dhcp-key"}, "tenants/tdemo/creds": nil,
		"tenants/tdemo/peers/ns2": {"address": "10.20.129.2"}, "pools/default/peers/ns2": {"address": "192.0.2.2"},
	} {
		name := write(t, s.Operator, path, body).Text("key_name")
		paths[name], names = path, append(names, name)
	}
	page := report(t, s, "server=ns1", "release=v1.2.3", "store=a", "position=a.1", "held_back=behind",
		"revived_keys="+strings.Join(names, ","), "revived_key_count=12", "contested_zones="+zone+".", "contested_zone_count=1",
		"orphan_zones=a.example.,b.example.", "orphan_zone_count=30")
	require.Nil(t, page.Mark)

	got := servers(t, s).Servers[0]
	require.False(t, got.LastPoll.Before(page.Time))
	require.ElementsMatch(t, names, got.RevivedKeys)
	require.Equal(t, listedServer{
		Name: "ns1", Version: "v1.2.3", Store: "a", Position: "a.1", State: "held_back", Reason: "behind", LastPoll: got.LastPoll,
		RevivedKeys: got.RevivedKeys, RevivedKeyCount: 12, RevivedKeyPaths: paths,
		ContestedZones: []string{zone + "."}, ContestedZoneCount: 1,
		OrphanZones: []string{"a.example.", "b.example."}, OrphanZoneCount: 30,
	}, got)

	for _, login := range []*stack.Login{s.DNS, tenant.Login} {
		_, err := login.Read(t.Context(), "pools/default/servers")
		require.Equal(t, http.StatusForbidden, stack.Status(err))
		require.Equal(t, http.StatusForbidden, stack.Status(login.Delete(t.Context(), "restored")))
	}
}

func TestAnOddReportStillGetsItsPage(t *testing.T) {
	t.Parallel()
	s := stacktest.SiteWithoutCA(t, stacktest.SharedHost(t))
	write(t, s.Operator, "tenants/tdemo", nil)
	for _, odd := range []string{
		"from_a_later_release=1", "stamp=yesterday", "revived_key_count=many", "orphan_zones=,\x00,\xff",
		"store=" + strings.Repeat("s", 4000),
	} {
		require.Len(t, report(t, s, "server=ns1", odd).Tenants, 1, odd)
	}
	require.Len(t, report(t, s, "server=not a name").Tenants, 1)
	require.Len(t, servers(t, s).Servers, 1)
	requireNotice(t, s, false)
}

func TestARestoreThatLosesOnlyARevocationIsNoticedAndARestartIsNot(t *testing.T) {
	t.Parallel()
	s := stacktest.Site(t, stacktest.OwnHost(t))
	system := s.Host.Root.API.Sys()
	cert := sign(t, stacktest.Onboard(t, s, "tdemo", nil), fields{"csr": newCSR(t), "labels": "api"})
	before := report(t, s, "server=ns1", "store=a", "position=a.1")
	require.NoError(t, s.Host.Restart(t.Context()))
	kept := report(t, s, "server=ns1", "version="+before.Version, "stamp="+before.Stamp)
	require.Equal(t, before.Mark, kept.Mark)
	requireNotice(t, s, false)

	var snapshot bytes.Buffer
	require.NoError(t, system.RaftSnapshotWithContext(t.Context(), &snapshot))
	write(t, s.Operator, "revoke", fields{"serial_number": cert.Serial})
	published, err := s.Operator.File(t.Context(), "crl/pem")
	require.NoError(t, err)
	lost := report(t, s, "server=ns1", "version="+kept.Version, "stamp="+kept.Stamp)
	require.NoError(t, system.RaftSnapshotRestoreWithContext(t.Context(), &snapshot, false))
	stacktest.Eventually(t, "the restore", func() error {
		page, err := s.DNS.Read(t.Context(), "dns/feed/default")
		if err == nil && page.Text("stamp") != kept.Stamp {
			return fmt.Errorf("the stamp is %s", page.Text("stamp"))
		}
		return err
	})

	// A server that saw nothing after the snapshot comes first, so the engine has a newer stamp than the lost one.
	report(t, s, "server=ns2", "version="+kept.Version, "stamp="+kept.Stamp)
	requireNotice(t, s, false)
	after := report(t, s, "server=ns1", "version="+lost.Version, "stamp="+lost.Stamp)
	require.Empty(t, after.Reset)
	requireNotice(t, s, true)
	require.Equal(t, map[string]any{
		"noticed_at": after.Time.Format(time.RFC3339Nano), "server": "ns1",
		"restored_to": kept.Stamp, "lost_until": lost.Stamp, "crl_merged": false,
	}, read(t, s.Operator, "restored").Data)

	write(t, s.Operator, "crl/merge", fields{"crl": string(published)})
	require.Equal(t, true, read(t, s.Operator, "restored").Data["crl_merged"])
	require.NoError(t, s.Operator.Delete(t.Context(), "restored"))
	report(t, s, "server=ns3", "stamp="+lost.Stamp)
	requireNotice(t, s, false)
}

func TestRepeatingAnImportCountsOnlyOnceAfterARestore(t *testing.T) {
	t.Parallel()
	type peer struct{ Key feedKey }
	type listing struct {
		Peers   []peer
		Tenants []struct {
			Keys  []feedKey
			Peers []peer
		}
	}
	for path, find := range map[string]func(listing) feedKey{
		"tenants/tdemo/keys/default": func(l listing) feedKey { return l.Tenants[0].Keys[0] },
		"tenants/tdemo/peers/ns2":    func(l listing) feedKey { return l.Tenants[0].Peers[0].Key },
		"pools/default/peers/ns2":    func(l listing) feedKey { return l.Peers[0].Key },
	} {
		t.Run(path, func(t *testing.T) {
			t.Parallel()
			s := stacktest.SiteWithoutCA(t, stacktest.SharedHost(t))
			write(t, s.Operator, "tenants/tdemo", nil)
			write(t, s.Operator, "tenants/tdemo/peers/ns2", fields{"address": "192.0.2.2"})
			write(t, s.Operator, "pools/default/peers/ns2", fields{"address": "192.0.2.2"})
			importedAfter := func(path string, body fields) time.Time {
				write(t, s.Operator, path, body)
				page, err := stack.Decode[listing](read(t, s.DNS, "dns/feed/default"))
				require.NoError(t, err)
				return find(page).ImportedAt
			}
			own := fields{"secret": read(t, s.Operator, path).Text("secret")}
			require.Zero(t, importedAfter(path, own))
			other := fields{"secret": "YW4gaW1wb3J0ZWQgc2VjcmV0LCBsb25nIGVub3VnaA=="}
			first := importedAfter(path, other)
			require.NotZero(t, first)
			require.Equal(t, first, importedAfter(path, other))

			noticed := report(t, s, "server=ns1", "version=of.another.history.0").Time
			require.NoError(t, s.Operator.Delete(t.Context(), "restored"))
			require.Equal(t, first, importedAfter(path, nil), "a write that names no secret is no import")
			anew := importedAfter(path, other)
			require.True(t, anew.After(noticed))
			require.Equal(t, anew, importedAfter(path, other))
			require.Zero(t, importedAfter(path+"/rotate", nil))
		})
	}
}
