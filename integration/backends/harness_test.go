// Package backends_test holds each provider to the same contract, through bin/tenantctl. A harness starts one back end, and the
// scenarios run over all of them.
package backends_test

import (
	"bytes"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/miekg/dns"
	"github.com/stretchr/testify/require"

	"github.com/tenantzone/tenantzone/integration/internal/faultproxy"
	"github.com/tenantzone/tenantzone/integration/internal/stack"
	"github.com/tenantzone/tenantzone/integration/internal/stacktest"
)

func TestMain(m *testing.M) { stacktest.Main(m) }

// reverseZone is that of 10.20.129.0/24. Each back end has it beside its forward zone.
const reverseZone = "129.20.10.in-addr.arpa."

// harness starts one provider's back end.
type harness struct {
	// provider is the value of --provider.
	provider string
	// start returns a back end of the test's own, with two empty zones. tenantctl must reach it through the proxy alone.
	start func(t *testing.T, proxy *faultproxy.Proxy) backEnd
	// manyHosts is a number of hosts, of an A and a TXT record each, that takes several writes and several pages.
	manyHosts int
	// cannot says why a situation does not arise with this provider. The scenarios that need it are skipped.
	cannot map[situation]string
}

// harnesses has what each harness's file adds in its init.
var harnesses []harness

// situation is something that not every provider has.
type situation string

const (
	severalPages  situation = "a listing of several pages"
	throttling    situation = "throttling"
	foreignSets   situation = "a set that plain records cannot describe"
	batches       situation = "a write for several names"
	caaRecords    situation = "a CAA record"
	ambiguousZone situation = "two zones of one name"
)

// backEnd is a running server or service, as its administrator sees it. No method goes through the proxy.
type backEnd interface {
	// Zone is the forward zone, with its final dot.
	Zone() string
	// Env has the variables that lead tenantctl to the proxy, and the credentials.
	Env() []string
	// Records returns the plain records of one of the two zones. It may leave out the SOA and the NS records of the apex.
	Records(t *testing.T, zone string) []dns.RR
	// Put adds records to one of the two zones, beside those that their sets have.
	Put(t *testing.T, zone string, rrs ...dns.RR)
}

// foreignBackEnd is a backEnd with foreignSets.
type foreignBackEnd interface {
	// MakeForeign gives a full name a foreign set, in place of the A records that it may have. It returns a word by which
	// tenantctl says what the set is.
	MakeForeign(t *testing.T, name string) string
	// IsForeign reports whether the name still has that set, as it was made.
	IsForeign(t *testing.T, name string) bool
}

// ambiguousBackEnd is a backEnd with an ambiguousZone.
type ambiguousBackEnd interface {
	// AddTwin makes a second zone with the forward zone's name. Records goes on reading the first.
	AddTwin(t *testing.T) (firstID, twinID string)
}

// world is one test's back end, and a machine that uses it.
type world struct {
	backEnd
	harness
	t     *testing.T
	proxy *faultproxy.Proxy
	// dir is the machine's home and working directory.
	dir string
}

// eachProvider runs a scenario in parallel for each provider with which the situations can arise.
func eachProvider(t *testing.T, scenario func(t *testing.T, w *world), needs ...situation) {
	t.Helper()
	for _, h := range harnesses {
		t.Run(h.provider, func(t *testing.T) {
			t.Parallel()
			for _, need := range needs {
				if why := h.cannot[need]; why != "" {
					t.Skipf("%s cannot arise: %s", need, why)
				}
			}
			scenario(t, newWorld(t, h))
		})
	}
}

func newWorld(t *testing.T, h harness) *world {
	t.Helper()
	proxy := &faultproxy.Proxy{}
	return &world{backEnd: h.start(t, proxy), harness: h, t: t, proxy: proxy, dir: t.TempDir()}
}

// command prepares tenantctl, which inherits nothing but PATH. A variable that is appended to its Env wins.
func (w *world) command(args ...string) *exec.Cmd {
	cmd := exec.CommandContext(w.t.Context(), stacktest.Built(w.t, stack.CLIBinary), args...)
	cmd.Dir = w.dir
	cmd.Env = slices.Concat([]string{
		"PATH=" + os.Getenv("PATH"), "HOME=" + w.dir, "AWS_EC2_METADATA_DISABLED=true", stack.NoResolver,
		"TENANTCTL_CONFIG=" + os.DevNull, "TENANTCTL_STATE_DIR=" + filepath.Join(w.dir, "state"),
		"TENANTCTL_PROVIDER=" + w.provider, "TENANTCTL_ZONE=" + w.Zone(),
	}, w.Env())
	return cmd
}

// run returns what tenantctl printed on both streams, and its exit code.
func (w *world) run(args ...string) (string, int) {
	cmd := w.command(args...)
	out, _ := cmd.CombinedOutput() // The exit code tells, and is -1 if it did not start.
	return string(out), cmd.ProcessState.ExitCode()
}

// must is run for a command that has to succeed.
func (w *world) must(args ...string) string {
	w.t.Helper()
	out, code := w.run(args...)
	require.Zero(w.t, code, "tenantctl %s:\n%s", strings.Join(args, " "), out)
	return out
}

// file writes a file in the working directory, and returns its path.
func (w *world) file(name, text string) string {
	w.t.Helper()
	path := filepath.Join(w.dir, name)
	require.NoError(w.t, stack.WriteFile(path, text))
	return path
}

// parse reads lines of a zone file, whose relative names lie in the forward zone.
func (w *world) parse(lines ...string) []dns.RR {
	w.t.Helper()
	parser := dns.NewZoneParser(bytes.NewBufferString("$TTL 300\n"+strings.Join(lines, "\n")+"\n"), w.Zone(), "")
	var rrs []dns.RR
	for rr, ok := parser.Next(); ok; rr, ok = parser.Next() {
		rrs = append(rrs, rr)
	}
	require.NoError(w.t, parser.Err())
	return rrs
}

// contents returns the records of both zones as sorted lines, such as "www 300 A 10.20.129.1". It leaves out the SOA and the
// NS records of an apex, and the forward zone's name.
func (w *world) contents() []string {
	w.t.Helper()
	var rrs []dns.RR
	for _, zone := range []string{w.Zone(), reverseZone} {
		for _, rr := range w.Records(w.t, zone) {
			h := rr.Header()
			if h.Rrtype != dns.TypeSOA && (h.Rrtype != dns.TypeNS || h.Name != zone) {
				rrs = append(rrs, rr)
			}
		}
	}
	return w.lines(rrs)
}

// lines writes records as contents does.
func (w *world) lines(rrs []dns.RR) []string {
	lines := []string{}
	for _, rr := range rrs {
		line := strings.NewReplacer("\tIN\t", " ", "\t", " ", "."+w.Zone(), "", w.Zone(), "@").Replace(rr.String())
		lines = append(lines, line)
	}
	slices.Sort(lines)
	return lines
}
