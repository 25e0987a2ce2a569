package publicca_test

import (
	"errors"
	"os"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/tenantzone/tenantzone/integration/internal/proc"
	"github.com/tenantzone/tenantzone/integration/internal/relay"
	"github.com/tenantzone/tenantzone/integration/internal/stack"
	"github.com/tenantzone/tenantzone/integration/internal/stacktest"
)

func TestBadInputIsNamedAndWritesNothing(t *testing.T) {
	w := newWorld(t)
	ca := w.ca()
	w.write("junk", "junk")
	acme := ca.flags() + "--agree-tos "
	for flags, cause := range map[string]string{
		"--ca other":                            "not known",
		"--ca acme":                             "no default CA",
		"--directory " + ca.directory:           "only for --ca acme",
		"--ca acme --directory " + ca.directory: "--directory-ca",
		"--ca acme --directory ftp://127.0.0.1": "not an https URL",
		"--ca pki":                              "give --role",
		"--ca pki --role a/b":                   "not the name of a PKI role",
		ca.flags():                              "--agree-tos",
		acme + "--email a@example.net,b":        "one plain address",
		acme + "--eab-file junk":                "one id and one key",
		acme + "--directory-ca junk":            "no certificate in PEM",
		acme + "--san 10.20.129.5":              "cannot prove the address",
		acme + "--san x.tother." + stack.Domain: "outside the tenant's zones",
		acme + "--addresses nowhere":            "not an IP address",
		acme + "--key-file -":                   "a file that stays",
	} {
		w.fails(2, "cert request api."+zone+" --install tls "+flags, cause)
	}
	ca.away.Store(true)
	w.fails(4, "cert request api --install tls --timeout 0s"+acme, "HTTP 502")
	require.NoDirExists(t, w.path("tls"))
	require.NoDirExists(t, w.path("state"))
}

func TestAFailedOrderLeavesNoChallenge(t *testing.T) {
	w := newWorld(t)
	closed := stacktest.Port(t).V4().String()
	ca := w.pebble(closed, false)
	request := "cert request api --install tls --agree-tos" + ca.flags()

	w.fails(4, request+"--wait-timeout 0s --addresses "+closed, "the CA was not asked")
	require.Empty(t, w.challenges("api"))
	require.Zero(t, ca.logged("Pulled a task"))

	w.fails(3, request, "validating api."+zone)
	require.Positive(t, ca.logged("Pulled a task"))
	require.Empty(t, w.challenges("api"))

	w.scopedKey("_acme-challenge.other")
	w.fails(3, request+"--key acme", "must be able to write TXT records at _acme-challenge.api."+zone)

	w.ctl(0, "dns add-cname _acme-challenge.api elsewhere.example.")
	w.fails(5, request, "is an alias of elsewhere.example.")
	w.ctl(0, "dns set _acme-challenge.api CNAME back")
	w.ctl(0, "dns add-cname back _acme-challenge.api."+zone+".")
	w.fails(5, request, "form a loop")
	require.NoFileExists(t, w.path("tls/cert.pem"))
}

// lagging starts a request that waits for a second server, which is not running yet.
func (w *world) lagging(ca *pebble, address string) *proc.Process {
	w.t.Helper()
	line := "cert request api --install tls --agree-tos" + ca.flags() + "--addresses " + address
	run, err := proc.Start(w.command(stacktest.Built(w.t, stack.CLIBinary), strings.Fields(line)...), w.path("log"))
	require.NoError(w.t, err)
	w.t.Cleanup(run.Kill)
	stacktest.Eventually(w.t, "the wait for "+address, func() error {
		if !strings.Contains(run.Log(), "waiting for "+zone) {
			return errors.New(run.Log())
		}
		return nil
	})
	require.Len(w.t, w.challenges("api"), 1)
	require.Zero(w.t, ca.logged("Pulled a task"))
	return run
}

func TestAnInterruptRemovesOnlyItsOwnValue(t *testing.T) {
	w := newWorld(t)
	run := w.lagging(w.ca(), stacktest.Port(t).V4().String())
	w.ctl(0, "dns add-txt _acme-challenge.api another-client")
	require.NoError(t, run.Signal(os.Interrupt))
	require.Error(t, run.Wait())
	require.Equal(t, []string{"another-client"}, w.challenges("api"))
}

func TestTheCALooksOnlyOnceALateServerHasTheRecord(t *testing.T) {
	w := newWorld(t)
	late, err := relay.Start(w.server.Addr(), nil)
	require.NoError(t, err)
	t.Cleanup(late.Close)
	late.Set(relay.Cut)
	ca := w.pebble(late.Addr().String(), false)
	run := w.lagging(ca, late.Addr().String())
	late.Set(relay.None)
	require.NoError(t, run.Wait(), run.Log())
	w.installed("tls", ca.root, "api")
}
