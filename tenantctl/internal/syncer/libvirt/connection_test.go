package libvirt

import (
	"context"
	"io"
	"net"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/tenantzone/tenantzone/internal/fault"
)

func TestALocalURINamesTheSocketsOfBothKindsOfDaemon(t *testing.T) {
	env := map[string]string{"XDG_RUNTIME_DIR": "/run/user/7"}
	for uri, want := range map[string][]string{
		"qemu:///system":                {"/run/libvirt/virtqemud-sock-ro", "/run/libvirt/libvirt-sock-ro"},
		"qemu:///session":               {"/run/user/7/libvirt/virtqemud-sock", "/run/user/7/libvirt/libvirt-sock"},
		"qemu+unix:///system?socket=/s": {"/s"},
	} {
		d, err := ParseURI(uri)
		require.NoError(t, err)
		require.Equal(t, want, d.sockets(func(name string) string { return env[name] }))
	}
}

func TestABadURIIsRefusedWithoutShowingItsPassword(t *testing.T) {
	for _, uri := range []string{
		"", "alias", "qemu://system", "qemu+ext:///system", "qemu+ssh:///system", "qemu+unix://u:secret@h/system",
	} {
		_, err := ParseURI(uri)
		require.True(t, fault.Is(err, fault.KindUsage), uri)
		require.NotContains(t, err.Error(), "secret")
	}
}

func TestADaemonThatNeverAnswersIsLeftAndHungUpOn(t *testing.T) {
	socket := filepath.Join(t.TempDir(), "s")
	listener, err := net.Listen("unix", socket)
	require.NoError(t, err)
	defer listener.Close()
	d, err := ParseURI("qemu:///system?socket=" + socket)
	require.NoError(t, err)

	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	failed := make(chan error)
	go func() {
		_, err := (&Source{Daemon: d}).Read(ctx)
		failed <- err
	}()
	conn, err := listener.Accept()
	require.NoError(t, err)
	defer conn.Close()
	_, err = conn.Read(make([]byte, 1))
	require.NoError(t, err)
	cancel()
	require.True(t, fault.Is(<-failed, fault.KindUnavailable))
	_, err = io.Copy(io.Discard, conn)
	require.NoError(t, err)
}
