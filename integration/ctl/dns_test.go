package ctl_test

import (
	"fmt"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tenantzone/tenantzone/integration/internal/stack"
	"github.com/tenantzone/tenantzone/integration/internal/stacktest"
	"github.com/tenantzone/tenantzone/integration/internal/tool"
)

func bindZone(primary string, serial uint32) string {
	return fmt.Sprintf("$TTL 300\n@ SOA %[1]s me.example.com. %d 3600 600 86400 10\n@ NS %[1]s\n", primary, serial)
}

func TestTheDNSCommandsWorkAgainstBIND(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	var keys, large strings.Builder
	for _, hash := range []string{"sha1", "sha224", "sha384", "sha512"} {
		key := fmt.Sprintf("key \"%[1]s\" { algorithm hmac-%[1]s; secret \"c2VjcmV0IG9mIGEgdGVzdA==\"; };\n", hash)
		require.NoError(t, stack.WriteFile(filepath.Join(dir, hash), key))
		keys.WriteString(key)
	}
	for i := range 3000 {
		fmt.Fprintf(&large, "host%d A 10.0.%d.%d\n", i, i/256, i%256)
	}
	require.NoError(t, stack.WriteFile(filepath.Join(dir, "large.zone"), large.String()))
	named := tool.StartNamed(t, tool.NamedConfig{
		Options: "allow-update { key sha1; key sha224; key sha512; }; allow-transfer { key sha512; };",
		Body: keys.String() + `zone "example.org" { type primary; file "forward"; };
			zone "2.0.192.in-addr.arpa" { type primary; file "reverse"; };`,
		Files: map[string]string{"forward": bindZone("ns.example.com.", 1), "reverse": bindZone("ns.example.com.", 1)},
	})
	newWorld(t).run("testdata/dns_bind.script",
		"BIND="+named.Addr.String(), "KEYS="+dir, "CHECKZONE="+stacktest.Tool(t, "named-checkzone", "bind9-utils"))
}

// dnsCommand returns what runs tenantctl as tdemo, and gives its output and exit code.
func (w *world) dnsCommand() func(args ...string) (string, int) {
	env := w.environment(w.t.TempDir())
	return func(args ...string) (string, int) {
		cmd := exec.CommandContext(w.t.Context(), stacktest.Built(w.t, stack.CLIBinary), args...)
		cmd.Env = env
		out, _ := cmd.CombinedOutput() // the exit code tells, and is -1 if it did not start
		return string(out), cmd.ProcessState.ExitCode()
	}
}

func TestWaitEndsWhenASecondaryHasTheChangeAndNotForAZoneOfTheSameName(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	tenantctl, primary := w.dnsCommand(), w.server.Addr()
	// It is sent no NOTIFY, so it falls behind until it starts again.
	secondary := tool.StartNamed(t, tool.NamedConfig{Body: w.demo.Key.File + fmt.Sprintf(
		"zone %q { type secondary; primaries { %s port %d key %q; }; };", w.demo.Zone, primary.Addr(), primary.Port(), "tdemo.")})
	out, code := tenantctl("dns", "remove", "api", "--wait", "--addresses", secondary.Addr.String())
	require.Zero(t, code, out)
	out, code = tenantctl("dns", "add", "api", "10.20.129.10", "--wait", "--wait-timeout", "200ms", "--addresses", secondary.Addr.String())
	assert.Equal(t, 4, code)
	assert.Contains(t, out, "is behind")

	secondary.Process.Stop()
	secondary.Start(t)
	out, code = tenantctl("dns", "add", "api", "10.20.129.10", "--wait", "--addresses", secondary.Addr.String())
	require.Zero(t, code, out)
	assert.Len(t, tool.Dig(t, secondary.Addr, "api."+w.demo.Zone).Answer, 1)

	public := tool.StartNamed(t, tool.NamedConfig{
		Body:  fmt.Sprintf(`zone %q { type primary; file "zone"; };`, w.demo.Zone),
		Files: map[string]string{"zone": bindZone("ns.example.com.", 2099123101)},
	})
	out, code = tenantctl("dns", "add", "api", "10.20.129.10", "--wait", "--wait-timeout", "0s", "--addresses", public.Addr.String())
	assert.Equal(t, 4, code)
	assert.Contains(t, out, "another zone of this name")
}

func TestOfWritersThatRaceForANameOnlyOneKindWinsAndTheOthersAreTold(t *testing.T) {
	t.Parallel()
	tenantctl := newWorld(t).dnsCommand()
	const writers = 6
	won := make(chan bool)
	for i := range writers {
		go func() {
			args := []string{"dns", "add", "api", fmt.Sprintf("10.20.129.%d", i)}
			if i%2 == 0 {
				args = []string{"dns", "add-cname", "api", fmt.Sprintf("host%d", i)}
			}
			out, code := tenantctl(args...)
			assert.Contains(t, []int{0, 3}, code, out)
			won <- code == 0
		}()
	}
	winners := 0
	for range writers {
		if <-won {
			winners++
		}
	}
	out, _ := tenantctl("dns", "list", "api")
	assert.Contains(t, []int{1, writers / 2}, winners)
	assert.Equal(t, winners, strings.Count(out, "\n"), out)
}
