package datagram

import (
	"net"
	"os"
	"strconv"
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

func TestRepliesThatAreAlikeArriveOneByOne(t *testing.T) {
	for name, refused := range map[string]bool{"in segments": false, "where the kernel refuses segments": true} {
		t.Run(name, func(t *testing.T) {
			s, err := Listen(":0")
			require.NoError(t, err)
			defer s.Close()
			if refused { // Segments need checksums.
				noChecksums := func(fd uintptr) { err = unix.SetsockoptInt(int(fd), unix.SOL_SOCKET, unix.SO_NO_CHECK, 1) }
				require.NoError(t, s.(*batched).raw.Control(noChecksums))
				require.NoError(t, err)
			}
			peers := make(chan Peer, 1)
			s.Serve(func() Handler {
				return func(r *Request, _ []byte) []byte {
					peers <- r.From
					return nil
				}
			}, func(err error) { panic(err) })

			var replies []Reply
			want := map[net.Conn][]string{}
			for _, host := range []string{"127.0.0.1", "127.0.0.9", "::1"} {
				conn := dial(t, host, s)
				_, err = conn.Write([]byte("hello"))
				require.NoError(t, err)
				to := <-peers
				// These are runs of 4, 10, 90 and 2 replies of one size. The last has the size of the next client's first.
				for number := range 106 {
					text := strconv.Itoa(number - 4)
					if number < 4 {
						text = strconv.Itoa(900 + number)
					}
					replies = append(replies, Reply{[]byte(text), to})
					want[conn] = append(want[conn], text)
				}
			}
			require.NoError(t, s.Send(replies...))
			for conn, texts := range want {
				for _, text := range texts {
					require.Equal(t, text, read(t, conn))
				}
			}
		})
	}
}
