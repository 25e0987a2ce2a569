package session_test

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"path"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/tenantzone/tenantzone/api"
	"github.com/tenantzone/tenantzone/internal/records"
	"github.com/tenantzone/tenantzone/tenantctl/internal/session"
	"github.com/tenantzone/tenantzone/tenantctl/internal/session/sessiontest"
	"github.com/tenantzone/tenantzone/tenantctl/internal/settings"
)

// workload returns a session with a role, and a function that returns the calls to OpenBao since it was last called.
func workload(t *testing.T) (*session.Session, func() []string) {
	_, server := sessiontest.New(t)
	where := fmt.Sprintf(`"server": %q, "zones": [%q]`, server.Address, sessiontest.Zone)
	answers := map[string]string{
		"self":   `{"data": {"zone": "lab.test", "pools": ["main"], "roles": {"web": {}}, "view": {` + where + `}}}`,
		"creds":  `{"lease_id": "lease", "data": {"key_name": "key.", "algorithm": "hmac-sha256", "secret": "c2VjcmV0", ` + where + `}}`,
		"revoke": `{}`,
	}
	calls := make(chan string, 100)
	openbao := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		calls <- path.Base(r.URL.Path)
		_, _ = fmt.Fprint(w, answers[path.Base(r.URL.Path)])
	}))
	t.Cleanup(openbao.Close)
	s := &session.Session{Settings: settings.Settings{Addr: openbao.URL, Mount: "tenant-pki", Token: api.Secret{Text: "token"}}}
	return s, func() (made []string) {
		for len(calls) > 0 {
			made = append(made, <-calls)
		}
		return made
	}
}

var addAPI = records.Add{Name: "api", Data: []string{"192.0.2.1"}}

func TestAWorkloadKeepsOneKeyAtATimeAndGivesEachBack(t *testing.T) {
	s, calls := workload(t)
	for range 2 {
		_, err := s.Apply(t.Context(), addAPI)
		require.NoError(t, err)
	}
	require.Equal(t, []string{"self", "creds"}, calls())

	s.ForgetAccess()
	_, err := s.Access(t.Context())
	require.NoError(t, err)
	require.Equal(t, []string{"self", "revoke", "creds"}, calls())

	s.Close()
	require.Equal(t, []string{"revoke"}, calls())
}

func TestAWorkloadsDryRunTakesNoKey(t *testing.T) {
	s, calls := workload(t)
	s.DryRun = true
	planned, err := s.Apply(t.Context(), addAPI)
	require.NoError(t, err)
	require.Len(t, planned.Changes, 1)
	s.Close()
	require.Equal(t, []string{"self"}, calls())
}

func TestAZoneThatIsNotTheKeysIsRefused(t *testing.T) {
	s, _ := workload(t)
	s.Settings.Zones = []string{"other.test"}
	_, err := s.Access(t.Context())
	require.ErrorContains(t, err, "other.test. is not a zone of this key: use lab.test.")
}

func TestAWaitThatCannotWorkIsRefusedBeforeAnythingChanges(t *testing.T) {
	s, server := sessiontest.New(t)
	s.Wait.Enabled = true
	_, err := s.Apply(t.Context(), addAPI)
	require.ErrorContains(t, err, "give --addresses")
	require.Empty(t, server.Records())

	s.Wait.Addresses = []string{server.Address}
	_, err = s.Apply(t.Context(), addAPI)
	require.NoError(t, err)
	require.Equal(t, []string{"api A 192.0.2.1"}, server.Records())
}

func TestAnEngineThatKnowsNoVouchersStillGivesAKey(t *testing.T) {
	for caller, roles := range map[string]string{"administrator": `{}`, "workload": `{"web": {}}`} {
		openbao := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			body, _ := io.ReadAll(r.Body)
			if strings.Contains(r.URL.RawQuery+string(body), "with_voucher") {
				http.Error(w, `{"errors": ["unknown field \"with_voucher\": this request takes no fields"]}`, http.StatusBadRequest)
				return
			}
			_, _ = fmt.Fprintf(w, `{"data": {"roles": %s, "key_name": "key.", "server": "127.0.0.1:53"}}`, roles)
		}))
		t.Cleanup(openbao.Close)
		given := settings.Settings{Addr: openbao.URL, Mount: "tenant-pki", Key: "default", Token: api.Secret{Text: "token"}}
		access, err := (&session.Session{Settings: given}).Access(t.Context())
		require.NoError(t, err, caller)
		require.Equal(t, "key.", access.Key.Name, caller)
	}
}
