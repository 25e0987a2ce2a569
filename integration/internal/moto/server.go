// Package moto stands for Route 53. The real moto keeps the zones, and a layer before it refuses what the service would.
//
// moto alone takes a second CREATE of a set and a DELETE of values that it once had, applies a part of a batch that fails,
// counts no characters, never throttles, and cannot start a page among the sets of a routing policy.
package moto

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"sync"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/tenantzone/tenantzone/integration/internal/port"
	"github.com/tenantzone/tenantzone/integration/internal/proc"
	"github.com/tenantzone/tenantzone/integration/internal/stacktest"
)

// shared is one moto for all the tests of a package, since it takes seconds to start.
var shared struct {
	once sync.Once
	addr netip.AddrPort
	err  error
}

func sharedServer(t testing.TB) netip.AddrPort {
	t.Helper()
	program, err := exec.LookPath("moto_server")
	if err != nil {
		stacktest.Missing(t, errors.New("moto_server is not on PATH: install it (conda-forge: moto)"))
	}
	dir := stacktest.SharedDir(t)
	shared.once.Do(func() { shared.addr, shared.err = start(program, dir) })
	require.NoError(t, shared.err)
	return shared.addr
}

func start(program, dir string) (netip.AddrPort, error) {
	reserved, err := port.Reserve()
	if err != nil {
		return netip.AddrPort{}, err
	}
	stacktest.AtExit(reserved.Release)
	addr := reserved.V4()
	cmd := exec.Command(program, "--host", addr.Addr().String(), "--port", strconv.Itoa(int(addr.Port())))
	cmd.Dir = dir
	cmd.Env = []string{"PATH=" + os.Getenv("PATH"), "HOME=" + dir, "AWS_EC2_METADATA_DISABLED=true"}
	process, err := proc.Start(cmd, filepath.Join(dir, "moto.log"))
	if err != nil {
		return netip.AddrPort{}, fmt.Errorf("starting moto: %w", err)
	}
	stacktest.AtExit(process.Stop)
	return addr, process.WaitFor(context.Background(), "moto", func(context.Context) error {
		conn, err := net.Dial("tcp", addr.String())
		if err != nil {
			return err
		}
		return conn.Close()
	})
}
