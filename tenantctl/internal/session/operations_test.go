package session_test

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/miekg/dns"
	"github.com/stretchr/testify/require"

	"github.com/tenantzone/tenantzone/internal/fault"
	"github.com/tenantzone/tenantzone/internal/records"
	"github.com/tenantzone/tenantzone/tenantctl/internal/session"
	"github.com/tenantzone/tenantzone/tenantctl/internal/session/sessiontest"
)

// apply makes a dry run first, and requires that it sends nothing and foretells the real run.
func apply(t *testing.T, s *session.Session, server *sessiontest.Server, operation records.Operation) records.Result {
	t.Helper()
	before := server.Records()
	s.DryRun = true
	planned, err := s.Apply(t.Context(), operation)
	require.NoError(t, err)
	require.Equal(t, before, server.Records())
	s.DryRun = false
	done, err := s.Apply(t.Context(), operation)
	require.NoError(t, err)
	require.Equal(t, planned, done)
	return done
}

func TestEachOperationDoesWhatItsDryRunSaidAndCanBeRepeated(t *testing.T) {
	s, server := sessiontest.New(t)
	const alias = "www CNAME api"
	for _, step := range []struct {
		operation records.Operation
		want      []string
	}{
		{records.Add{Name: "www", Type: dns.TypeCNAME, Data: []string{"api"}}, []string{alias}},
		{records.Add{Name: "api", Data: []string{"192.0.2.1"}, PTR: true}, []string{"1 PTR api", "api A 192.0.2.1", alias}},
		{records.Set{Name: "api", Data: []string{"2001:db8::1"}}, []string{"api AAAA 2001:db8::1", alias}},
		{records.Set{Name: "api", Type: dns.TypeTXT, Data: []string{"a b"}}, []string{"api AAAA 2001:db8::1", `api TXT "a b"`, alias}},
		{records.Remove{Name: "api", Data: []string{"2001:db8::1"}}, []string{`api TXT "a b"`, alias}},
		{records.Remove{Name: "api", Type: dns.TypeTXT}, []string{alias}},
		{records.Import{Path: zoneFile(t, "db 60 A 192.0.2.2\n")}, []string{"db A 192.0.2.2", alias}},
		{records.Import{Path: zoneFile(t, "db 60 A 192.0.2.2\n"), Prune: true}, []string{"db A 192.0.2.2"}},
		{records.Remove{Name: "db"}, nil},
	} {
		require.NotEmpty(t, apply(t, s, server, step.operation).Changes, "%#v", step.operation)
		require.Equal(t, step.want, server.Records(), "%#v", step.operation)
		require.Empty(t, apply(t, s, server, step.operation).Changes, "%#v", step.operation)
	}
}

func TestABadOperationNamesItsCauseAndChangesNothing(t *testing.T) {
	s, server := sessiontest.New(t)
	apply(t, s, server, records.Add{Name: "api", Data: []string{"192.0.2.1", "192.0.2.2"}})
	before := server.Records()
	for want, operation := range map[string]records.Operation{
		"is not an IP address":        records.Add{Name: "db", Data: []string{"192.0.2.3", "192.0.2.0/24"}},
		"belongs in an AAAA record":   records.Set{Name: "db", Type: dns.TypeA, Data: []string{"2001:db8::1"}},
		"at least one value":          records.Set{Name: "api", Type: dns.TypeA},
		"--ptr is for addresses":      records.Set{Name: "db", Type: dns.TypeTXT, Data: []string{"x"}, PTR: true},
		"an alias for itself":         records.Add{Name: "db", Type: dns.TypeCNAME, Data: []string{"db"}},
		"f: line 2: cannot add api":   records.Import{Path: zoneFile(t, "db 60 A 192.0.2.3\napi 60 CNAME db\n")},
		"remove 2 of the 2 records":   records.Import{Path: zoneFile(t, "db 60 A 192.0.2.3\n"), Prune: true},
		"so --prune would empty lab.": records.Import{Path: zoneFile(t, ""), Prune: true},
	} {
		_, err := s.Apply(t.Context(), operation)
		require.ErrorContains(t, err, want)
		require.Equal(t, before, server.Records(), want)
	}
}

func TestAnOperationIsPlannedAgainWhenOthersGetInFirst(t *testing.T) {
	s, server := sessiontest.New(t)
	losses := 3
	server.JudgeUpdates(func(*dns.Msg) int {
		losses--
		if losses >= 0 {
			return dns.RcodeYXRrset
		}
		return dns.RcodeSuccess
	})
	done, err := s.Apply(t.Context(), records.Add{Name: "api", Data: []string{"192.0.2.1"}})
	require.NoError(t, err)
	require.Len(t, done.Changes, 1)
	require.Equal(t, []string{"api A 192.0.2.1"}, server.Records())
}

func TestWhatWasSentBeforeARefusalIsInTheResult(t *testing.T) {
	s, server := sessiontest.New(t)
	server.JudgeUpdates(func(update *dns.Msg) int {
		if update.Question[0].Name == sessiontest.Reverse {
			return dns.RcodeRefused
		}
		return dns.RcodeSuccess
	})
	done, err := s.Apply(t.Context(), records.Add{Name: "api", Data: []string{"192.0.2.1"}, TTL: 60, PTR: true})
	require.Equal(t, fault.KindRefused, fault.KindOf(err))
	require.Len(t, done.Changes, 1)
	require.Equal(t, "add api.lab.test. 60 A 192.0.2.1", done.Changes[0].String())
}

func TestAListAndAnExportShowWhatIsThere(t *testing.T) {
	s, server := sessiontest.New(t)
	apply(t, s, server, records.Add{Name: "api", Data: []string{"192.0.2.1"}, TTL: 60, PTR: true})
	p, err := s.Publisher(t.Context())
	require.NoError(t, err)
	address := records.Record{Name: "api.lab.test.", TTL: 60, Type: "A", Data: "192.0.2.1"}
	for query, want := range map[records.Query][]records.Record{
		{Name: "api"}:                    {address},
		{Name: "api", Type: dns.TypeTXT}: {},
		{Type: dns.TypePTR}:              {{Name: "1." + sessiontest.Reverse, TTL: 60, Type: "PTR", Data: address.Name}},
	} {
		list, err := p.List(t.Context(), query)
		require.NoError(t, err)
		require.Equal(t, want, list)
	}

	exported, err := p.Export(t.Context(), "")
	require.NoError(t, err)
	require.Contains(t, exported.File, address.Data)
	require.Empty(t, apply(t, s, server, records.Import{Path: zoneFile(t, exported.File), Prune: true}).Changes)
}

// zoneFile returns the path of a new file named f.
func zoneFile(t *testing.T, text string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "f")
	require.NoError(t, os.WriteFile(path, []byte(text), 0o600))
	return path
}
