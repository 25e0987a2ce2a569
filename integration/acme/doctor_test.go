package acme

import (
	"encoding/json"
	"net/http"
	"net/http/httptest"
	"os/exec"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/tenantzone/tenantzone/integration/internal/stack"
	"github.com/tenantzone/tenantzone/integration/internal/stacktest"
)

type finding struct{ Check, State, Detail, Mend string }

// doctor returns the findings on ACME that are not ok. The others fail, since the site has no DNS server.
func (m *machine) doctor(login *stack.Login) []finding {
	m.t.Helper()
	cmd := exec.CommandContext(m.t.Context(), stacktest.Built(m.t, stack.CLIBinary), "doctor", "--json", "--timeout=0s",
		"--addr", m.front.URL, "--mount", m.site.Mount, "--resolver", m.site.DNSPort.V4().String())
	cmd.Env = append(slices.Clone(m.env), "BAO_TOKEN="+login.Token(), "TENANTCTL_CONFIG=/dev/null")
	out, err := cmd.Output()
	var report struct{ Checks []finding }
	require.NoError(m.t, json.Unmarshal(out, &report), "%v\n%s", err, out)
	require.True(m.t, slices.ContainsFunc(report.Checks, func(f finding) bool { return f.Check == "acme" }), "%s", out)
	return slices.DeleteFunc(report.Checks, func(f finding) bool { return f.Check != "acme" || f.State == "ok" })
}

// mend requires one failure, and runs the command that it offers.
func (m *machine) mend(findings []finding, detail string, token string) {
	m.t.Helper()
	require.Len(m.t, findings, 1)
	require.Equal(m.t, "failed", findings[0].State)
	require.Contains(m.t, findings[0].Detail, detail)
	parts := strings.Split(findings[0].Mend, "`")
	require.Len(m.t, parts, 3)
	m.shell("BAO_TOKEN=" + stack.ShellQuote(token) + " " + parts[1])
}

func TestDoctorsCommandMendsTheResponseHeaders(t *testing.T) {
	t.Parallel()
	m := worldWithoutACME(t, stacktest.SharedHost(t)).machine()
	operator, root := m.site.Operator, m.site.Host.Root
	require.Empty(t, m.doctor(operator))
	require.Empty(t, m.doctor(m.demo.Login))

	m.configure(fields{"acme": true, "base_url": m.baseURL()})
	m.allowHeaders("Last-Modified", "link")
	require.Empty(t, m.send(http.MethodHead, m.directory().NewNonce, "").header.Get("Replay-Nonce"))
	findings := m.doctor(operator)
	require.Equal(t, findings, m.doctor(m.demo.Login))
	m.mend(findings, "Replay-Nonce, Location, Retry-After", root.Token())

	require.Empty(t, m.doctor(operator))
	require.Contains(t, m.read(root, "sys/mounts/"+m.site.Mount+"/tune").Strings("allowed_response_headers"), "Last-Modified")
	a := m.account(m.demo.Login, nil)
	require.False(t, a.due(a.issue(www)))
}

func TestDoctorsCommandMendsTheBaseURL(t *testing.T) {
	t.Parallel()
	m := newWorld(t).machine()
	stripping := httptest.NewTLSServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) {}))
	t.Cleanup(stripping.Close)
	for url, detail := range map[string]string{
		m.site.Host.Addr + "/v1/" + m.site.Mount:     "need https",
		"https://" + stacktest.Port(t).V4().String(): "connection refused",
		m.front.URL + "/" + m.site.Mount:             "it answers 404",
		stripping.URL:                                "no Replay-Nonce",
	} {
		m.configure(fields{"base_url": url})
		m.mend(m.doctor(m.site.Operator), detail, m.site.Operator.Token())
		require.Equal(t, m.baseURL(), m.read(m.site.Operator.Client, "config").Text("base_url"))
	}
	require.Empty(t, m.doctor(m.site.Operator))
	m.account(m.demo.Login, nil).issue(www)
}
