package datagram

import (
	"os"
	"testing"

	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"
)

func TestAReadThatKeepsFailingIsTold(t *testing.T) {
	s, err := Listen("127.0.0.1:0")
	require.NoError(t, err)
	defer s.Close()
	null, err := os.Open(os.DevNull)
	require.NoError(t, err)
	defer null.Close()
	require.NoError(t, s.(*batched).raw.Control(func(fd uintptr) { err = unix.Dup3(int(null.Fd()), int(fd), unix.O_CLOEXEC) }))
	require.NoError(t, err)

	failures := make(chan error, 1)
	s.Serve(func() Handler { return nil }, func(err error) {
		select {
		case failures <- err:
		default:
		}
	})
	require.ErrorIs(t, <-failures, unix.ENOTSOCK)
}
