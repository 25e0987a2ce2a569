package ctl_test

import (
	"crypto/x509"
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/miekg/dns"
	"github.com/stretchr/testify/require"

	"github.com/tenantzone/tenantzone/integration/internal/siteca"
	"github.com/tenantzone/tenantzone/integration/internal/stack"
	"github.com/tenantzone/tenantzone/integration/internal/stacktest"
	"github.com/tenantzone/tenantzone/integration/internal/tool"
)

// operate runs a script of testdata/operator, which needs more than the other scripts have.
func (w *world) operate(script string, variables ...string) {
	w.run(filepath.Join("testdata", "operator", script+".txtar"), variables...)
}

func deployed(t *testing.T, name string) string {
	t.Helper()
	repo, err := stack.Repo()
	require.NoError(t, err)
	return filepath.Join(repo, "deploy", name)
}

// asOnboarder returns the variables of a caller that has the operator's and the onboarding policy on a site.
func asOnboarder(t *testing.T, site *stack.Site) []string {
	t.Helper()
	rules, err := os.ReadFile(deployed(t, "policies/onboarding.hcl"))
	require.NoError(t, err)
	policy := site.Mount + "-onboarding"
	require.NoError(t, site.Host.Root.API.Sys().PutPolicyWithContext(t.Context(), policy,
		strings.ReplaceAll(string(rules), stack.PluginName, site.Mount)))
	login, err := site.NewLogin(t.Context(), "onboarder", site.OperatorPolicy+","+policy, nil)
	require.NoError(t, err)
	return []string{"BAO_TOKEN=" + login.Token(), "APPLY_TOKEN=" + login.Token(), "MOUNT=" + site.Mount, "TENANTCTL_MOUNT=" + site.Mount}
}

// inFrontOf returns the URL of a proxy for a host. fault returns true if it has answered in the host's place.
func inFrontOf(t *testing.T, h *stack.Host, fault func(w http.ResponseWriter, r *http.Request, host http.Handler) bool) string {
	t.Helper()
	target, err := url.Parse(h.Addr)
	require.NoError(t, err)
	host := httputil.NewSingleHostReverseProxy(target)
	proxy := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if !fault(w, r, host) {
			host.ServeHTTP(w, r)
		}
	}))
	t.Cleanup(proxy.Close)
	return proxy.URL
}

func TestApplyOnALivingSite(t *testing.T) {
	t.Parallel()
	for _, script := range []string{"apply_logins", "apply_cleared", "apply_prune", "apply_policy"} {
		t.Run(script, func(t *testing.T) {
			t.Parallel()
			w := newWorld(t)
			w.operate(script, asOnboarder(t, w.site)...)
		})
	}
}

func TestApplyBuildsTheExampleAndEveryFieldOnce(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	w.operate("apply_empty_site",
		append(asOnboarder(t, stacktest.EmptySite(t, w.site.Host)), "EXAMPLE="+deployed(t, "site.example.yaml"))...)
}

// The engine spells each type, so this fails if it learns a name that apply lacks.
func TestApplySettlesOnEveryRecordTypeInEachSpelling(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	numbered := []string{"TYPE32768", "TYPE32769", "TYPE65280", "TYPE65535"}
	for code := 1; code <= 300; code++ {
		if code != int(dns.TypeOPT) && (code < 128 || code > 255) {
			numbered = append(numbered, fmt.Sprintf("TYPE%d", code))
		}
	}
	var roles []string
	for types := range slices.Chunk(numbered, 50) {
		role, err := w.site.Operator.Write(t.Context(), "tenants/tother/roles/all", stack.Fields{"names": "www", "types": types})
		require.NoError(t, err)
		byNumber, byName := strings.Join(types, ","), strings.Join(role.Strings("types"), ",")
		byName = strings.Replace(byName, "NULL", `"NULL"`, 1) // Without quotes it is YAML's null.
		for _, spelled := range []string{byNumber, byName, strings.ToLower(byName + "," + byNumber)} {
			roles = append(roles, fmt.Sprintf("{name: r%d, names: [www], types: [%s]}", len(roles), spelled))
		}
	}
	require.Contains(t, strings.Join(roles, ""), "DSYNC")
	file := filepath.Join(t.TempDir(), "site.yaml")
	require.NoError(t, stack.WriteFile(file, "tenants: [{name: tdemo, roles: ["+strings.Join(roles, ",")+"]}]"))
	w.operate("apply_twice", append(asOnboarder(t, w.site), "FILE="+file)...)
}

// The proxy carries out each write but reports it as failed, so every run gets one write further than the last.
func TestApplyIsMendedByRunningAgainAfterAnyWrite(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	var writes atomic.Int64
	proxy := inFrontOf(t, w.site.Host, func(rw http.ResponseWriter, r *http.Request, host http.Handler) bool {
		if r.Method == http.MethodGet || strings.Contains(r.URL.Path, "/lookup/") {
			return false
		}
		writes.Add(1)
		host.ServeHTTP(httptest.NewRecorder(), r)
		http.Error(rw, `{"errors": ["the answer was lost"]}`, http.StatusBadRequest)
		return true
	})
	w.operate("apply_interrupted", append(asOnboarder(t, w.site), "LOSSY="+proxy)...)
	require.EqualValues(t, 11, writes.Load(), "seven writes to onboard, and four to prune")
}

// resolver is Unbound with the site's delegations as they are now.
func (w *world) resolver() string {
	delegations, err := w.site.Operator.Read(w.t.Context(), "delegations")
	require.NoError(w.t, err)
	return tool.Unbound(w.t, delegations.Text("config")).String()
}

func TestDoctorFindsEachBrokenLinkOfTheDNS(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	impostor := tool.Unbound(t, fmt.Sprintf(`server:
    local-zone: %[1]q static
    local-data: "%[1]s SOA ns.public.example. h.public.example. 1 1 1 1 1"
`, w.demo.Zone))
	w.operate("doctor_dns", "RESOLVER="+w.resolver(), "IMPOSTOR="+impostor.String(), "AHEAD="+serverWithClock(t, time.Hour))
}

// serverWithClock starts a DNS server that finds every signature out of time, as one with that clock would.
func serverWithClock(t *testing.T, ahead time.Duration) string {
	t.Helper()
	conn, err := net.ListenPacket("udp", "127.0.0.1:0")
	require.NoError(t, err)
	started := make(chan struct{})
	server := &dns.Server{PacketConn: conn, NotifyStartedFunc: func() { close(started) }}
	server.Handler = dns.HandlerFunc(func(w dns.ResponseWriter, query *dns.Msg) {
		signature := *query.IsTsig()
		signature.Error, signature.OtherLen, signature.OtherData = dns.RcodeBadTime, 6, fmt.Sprintf("%012x", time.Now().Add(ahead).Unix())
		reply := new(dns.Msg).SetRcode(query, dns.RcodeNotAuth)
		reply.Extra = []dns.RR{&signature}
		_ = w.WriteMsg(reply)
	})
	go func() { _ = server.ActivateAndServe() }()
	<-started
	t.Cleanup(func() { _ = server.Shutdown() })
	return conn.LocalAddr().String()
}

func TestDoctorFindsEachFaultOfOpenBao(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	behind := inFrontOf(t, w.site.Host, func(rw http.ResponseWriter, _ *http.Request, _ http.Handler) bool {
		// The first of several is the one that is read.
		rw.Header().Set("Date", time.Now().Add(-time.Hour).UTC().Format(http.TimeFormat))
		return false
	})
	sealed := stacktest.OwnHost(t)
	require.NoError(t, sealed.Seal(t.Context()))

	ending := stacktest.SiteWithoutCA(t, w.site.Host)
	generated, err := ending.Operator.Write(t.Context(), "intermediate/generate/internal", stack.Fields{"key_type": "ec"})
	require.NoError(t, err)
	issuer, err := w.site.CA.Sign(generated.Text("csr"), func(c *x509.Certificate) { c.NotAfter = time.Now().AddDate(0, 0, 10) })
	require.NoError(t, err)
	_, err = ending.Operator.Write(t.Context(), "intermediate/set-signed", stack.Fields{"certificate": siteca.PEM(issuer, w.site.CA.Site)})
	require.NoError(t, err)

	w.operate("doctor_openbao", "RESOLVER="+w.resolver(), "BEHIND="+behind, "SEALED="+sealed.Addr, "ENDING="+ending.Mount)
}
