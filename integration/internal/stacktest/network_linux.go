package stacktest

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"

	"github.com/tenantzone/tenantzone/integration/internal/proc"
)

const inOwnNetwork = "TENANTZONE_TEST_IN_OWN_NETWORK"

// InOwnNetwork runs body in a new process, whose network namespace has only a loopback interface. A server there can
// take every address and still be out of reach. Its mounts are its own too. It must be all that a top-level test does.
func InOwnNetwork(t *testing.T, body func(*testing.T)) {
	t.Helper()
	if os.Getenv(inOwnNetwork) != "" {
		raiseLoopback(t)
		body(t)
		return
	}
	self, err := os.Executable()
	require.NoError(t, err)
	cmd := exec.Command(self, "-test.v", "-test.run=^"+t.Name()+"$")
	cmd.Env = append(os.Environ(), inOwnNetwork+"=1")
	cmd.SysProcAttr = &syscall.SysProcAttr{
		Cloneflags:  syscall.CLONE_NEWUSER | syscall.CLONE_NEWNET | syscall.CLONE_NEWNS,
		UidMappings: []syscall.SysProcIDMap{{HostID: os.Getuid(), Size: 1}},
		GidMappings: []syscall.SysProcIDMap{{HostID: os.Getgid(), Size: 1}},
	}
	child, err := proc.Start(cmd, filepath.Join(t.TempDir(), "output"))
	if err != nil {
		Missing(t, fmt.Errorf("this test needs user namespaces: %w", err))
	}
	require.NoError(t, child.Wait(), child.Log())
	if !strings.Contains(child.Log(), "--- PASS: "+t.Name()) {
		Missing(t, fmt.Errorf("the test did not run in its own network:\n%s", child.Log()))
	}
}

func raiseLoopback(t *testing.T) {
	t.Helper()
	socket, err := unix.Socket(unix.AF_INET, unix.SOCK_DGRAM|unix.SOCK_CLOEXEC, 0)
	require.NoError(t, err)
	defer unix.Close(socket)
	request, err := unix.NewIfreq("lo")
	require.NoError(t, err)
	request.SetUint16(unix.IFF_UP)
	if err := unix.IoctlIfreq(socket, unix.SIOCSIFFLAGS, request); err != nil {
		Missing(t, fmt.Errorf("this test needs to manage the network of a user namespace: %w", err))
	}
}
