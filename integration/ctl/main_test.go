// Package ctl_test runs bin/tenantctl against the real stack. Each script in testdata gets a site of its own, with a
// CA, a DNS server, and the tenants tdemo (index 1) and tother (index 2).
//
// A script starts as tdemo, with BAO_ADDR, BAO_TOKEN, TENANTCTL_MOUNT and TENANTCTL_STATE_DIR set, and with tenantctl
// and bao on PATH. It also has:
//
//	$MOUNT                                      the engine's path
//	$OPERATOR_TOKEN $TOTHER_TOKEN $ROOT_TOKEN   other callers
//	$ROLE_ID $SECRET_ID                         tdemo's AppRole
//	$DNS $DNS_PORT                              the DNS server, on 127.0.0.1
//	$CLOSED                                     a loopback address and port where nothing listens
//	$WORK/root.pem $WORK/tdemo.key              the site's root, and tdemo's default key
//
//	exits CODE ARG...                           runs tenantctl, and requires that exit code
//	ask NAME TYPE                               prints the answer, one sorted value to a line; NAME may be relative or an address
//	workload VAR ROLE NAMES [TYPES]             gives a new entity a role in tdemo, and puts its token in VAR
//	coredns stop|start|poll                     poll returns once the server has read the feed again
//	clientca                                    gives the site a new client CA
//	await TEXT ARG...                           runs a program until its output has the text
package ctl_test

import (
	"context"
	"encoding/pem"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/miekg/dns"
	"github.com/rogpeppe/go-internal/testscript"
	"github.com/stretchr/testify/require"

	"github.com/tenantzone/tenantzone/integration/internal/host"
	"github.com/tenantzone/tenantzone/integration/internal/stack"
	"github.com/tenantzone/tenantzone/integration/internal/stacktest"
	"github.com/tenantzone/tenantzone/integration/internal/wait"
)

func TestMain(m *testing.M) { stacktest.Main(m) }

func TestScripts(t *testing.T) {
	t.Parallel()
	scripts, err := filepath.Glob("testdata/*.txtar")
	require.NoError(t, err)
	require.NotEmpty(t, scripts)
	for _, script := range scripts {
		t.Run(strings.TrimSuffix(filepath.Base(script), ".txtar"), func(t *testing.T) {
			t.Parallel()
			newWorld(t).run(script)
		})
	}
}

type world struct {
	t           *testing.T
	site        *stack.Site
	server      *stack.CoreDNS
	demo, other *stack.Tenant
}

func newWorld(t *testing.T) *world {
	t.Helper()
	w := &world{t: t, site: stacktest.Site(t, stacktest.SharedHost(t))}
	w.demo = stacktest.Onboard(t, w.site, "tdemo", stack.Fields{"index": 1})
	w.other = stacktest.Onboard(t, w.site, "tother", stack.Fields{"index": 2})
	w.server = stacktest.CoreDNS(t, w.site, stack.CoreDNSConfig{})
	return w
}

// inline runs a script in the test that made its world.
type inline struct{ *testing.T }

func (inline) Parallel()                            {}
func (inline) Verbose() bool                        { return testing.Verbose() }
func (t inline) Run(_ string, f func(testscript.T)) { f(t) }

// run runs a script, with more variables if given as NAME=value.
func (w *world) run(script string, variables ...string) {
	testscript.RunT(inline{w.t}, testscript.Params{
		Files: []string{script}, RequireExplicitExec: true,
		Setup: func(env *testscript.Env) error {
			env.Vars = slices.Concat(env.Vars, w.environment(env.WorkDir), variables)
			return nil
		},
		Cmds: map[string]func(*testscript.TestScript, bool, []string){
			"exits": exits, "await": w.await, "ask": w.ask, "workload": w.workload, "coredns": w.coredns,
			"clientca": func(*testscript.TestScript, bool, []string) { stacktest.AddClientCA(w.t, w.site) },
		},
	})
}

// environment fills dir, and returns the variables that the package's comment lists.
func (w *world) environment(dir string) []string {
	t, bin := w.t, w.t.TempDir()
	require.NoError(t, w.site.Host.WriteCLI(bin))
	require.NoError(t, os.Symlink(stacktest.Built(t, stack.CLIBinary), filepath.Join(bin, stack.CLIBinary)))
	for name, content := range map[string]string{
		"root.pem":  string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: w.site.CA.Root.Raw})),
		"tdemo.key": w.demo.Key.File,
	} {
		require.NoError(t, stack.WriteFile(filepath.Join(dir, name), content))
	}
	return append(host.QuietEnv(),
		"PATH="+bin+":"+os.Getenv("PATH"), "HOME="+dir,
		"BAO_ADDR="+w.site.Host.Addr, "BAO_TOKEN="+w.demo.Token(), "MOUNT="+w.site.Mount, "TENANTCTL_MOUNT="+w.site.Mount,
		"TENANTCTL_STATE_DIR="+filepath.Join(dir, "state"), "TENANTCTL_CONFIG="+os.DevNull, stack.NoResolver,
		"OPERATOR_TOKEN="+w.site.Operator.Token(), "TOTHER_TOKEN="+w.other.Token(), "ROOT_TOKEN="+w.site.Host.Root.Token(),
		"ROLE_ID="+w.demo.RoleID, "SECRET_ID="+w.demo.SecretID,
		"DNS="+w.server.Addr().String(), "DNS_PORT="+strconv.Itoa(int(w.server.Addr().Port())),
		"CLOSED="+stacktest.Port(t).V4().String(),
	)
}

func need(ts *testscript.TestScript, negated bool, args []string, least int, usage string) {
	if negated || len(args) < least {
		ts.Fatalf("usage: %s", usage)
	}
}

func exits(ts *testscript.TestScript, negated bool, args []string) {
	need(ts, negated, args, 1, "exits CODE ARG...")
	code := 0
	if err := ts.Exec(stack.CLIBinary, args[1:]...); err != nil {
		exit, ok := errors.AsType[*exec.ExitError](err)
		if !ok {
			ts.Fatalf("%v", err)
		}
		code = exit.ExitCode()
	}
	if strconv.Itoa(code) != args[0] {
		ts.Fatalf("the exit code is %d", code)
	}
}

func (w *world) await(ts *testscript.TestScript, negated bool, args []string) {
	need(ts, negated, args, 2, "await TEXT ARG...")
	ts.Check(wait.For(w.t.Context(), strconv.Quote(args[0]), func(context.Context) error {
		err := ts.Exec(args[1], args[2:]...)
		if strings.Contains(ts.ReadFile("stdout")+ts.ReadFile("stderr"), args[0]) {
			return nil
		}
		return errors.Join(errors.New("it is not in the output"), err)
	}))
}

func (w *world) ask(ts *testscript.TestScript, negated bool, args []string) {
	need(ts, negated, args, 2, "ask NAME TYPE")
	name := args[0]
	if reverse, err := dns.ReverseAddr(name); err == nil {
		name = reverse
	} else if !dns.IsFqdn(name) {
		name += "." + w.demo.Zone
	}
	reply, _, err := (&dns.Client{Net: "tcp", Timeout: time.Minute}).Exchange(
		new(dns.Msg).SetQuestion(name, dns.StringToType[args[1]]), w.server.Addr().String())
	ts.Check(err)
	var values []string
	for _, rr := range reply.Answer {
		values = append(values, strings.TrimPrefix(rr.String(), rr.Header().String())+"\n")
	}
	slices.Sort(values)
	_, err = fmt.Fprint(ts.Stdout(), strings.Join(values, ""))
	ts.Check(err)
}

func (w *world) workload(ts *testscript.TestScript, negated bool, args []string) {
	need(ts, negated, args, 3, "workload VAR ROLE NAMES [TYPES]")
	login, err := w.site.NewLogin(w.t.Context(), "workload-"+strings.ToLower(args[0]), w.site.TenantPolicy, nil)
	ts.Check(err)
	role := stack.Fields{"entity_ids": login.EntityID, "names": args[2], "types": strings.Join(args[3:], ",")}
	_, err = w.site.Operator.Write(w.t.Context(), "tenants/tdemo/roles/"+args[1], role)
	ts.Check(err)
	ts.Setenv(args[0], login.Token())
}

func (w *world) coredns(ts *testscript.TestScript, negated bool, args []string) {
	need(ts, negated, args, 1, "coredns stop|start|poll")
	switch args[0] {
	case "stop":
		w.server.Process.Stop()
	case "start":
		ts.Check(w.server.Start(w.t.Context()))
	default:
		ts.Check(w.server.WaitPolls(w.t.Context(), stack.PollOK, 2))
	}
}
