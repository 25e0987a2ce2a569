package ctl_test

import (
	"fmt"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tenantzone/tenantzone/integration/internal/stacktest"
)

// Its short form checks only that each shape is taken, and within the same memory.
func TestSoakEachInputAtItsLimitFitsInAGigabyte(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	scale := 100
	if stacktest.Soak() {
		scale = 1
	}
	importing, inventory, leases := []string{"dns", "import"}, []string{"sync", "inventory"}, []string{"sync", "dnsmasq"}
	for _, c := range []struct {
		name, head string
		args       []string
		count      int
		line       func(i int) string
	}{
		{"short.zone", "", importing, 1_000_000, func(i int) string { return fmt.Sprintf("h%d A %s", i, numberedAddress(i)) }},
		{"long.zone", "", importing, 1_000_000, func(i int) string { return fmt.Sprintf("h%d TXT %s", i, strings.Repeat("x", 120)) }},
		{"hosts.ini", "", inventory, 200_000, func(i int) string {
			return fmt.Sprintf("[g%d]\nh%[1]d ansible_host=%s", i, numberedAddress(i))
		}},
		{"hosts.yml", "all:\n hosts:\n", inventory, 200_000, func(i int) string {
			return fmt.Sprintf("  h%d: {ansible_host: %s, a, b, c, d}", i, numberedAddress(i))
		}},
		{"leases", "", leases, 200_000, func(i int) string {
			return fmt.Sprintf("0 02:00:00:%02x:%02x:%02x %s h%d *", i>>16, i>>8&255, i&255, numberedAddress(i), i)
		}},
	} {
		cmd := w.command(nil, append(c.args, lines(t, c.name, c.head, c.count/scale, c.line), "--dry-run", "--json")...)
		var complaints strings.Builder
		cmd.Stderr = &complaints
		require.NoError(t, cmd.Run(), "%s: %s", c.name, &complaints)
		kilobytes := cmd.ProcessState.SysUsage().(*syscall.Rusage).Maxrss
		assert.Less(t, kilobytes<<10, int64(1e9), c.name)
	}
}
