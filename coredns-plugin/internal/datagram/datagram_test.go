package datagram

import (
	"bytes"
	"fmt"
	"net"
	"net/netip"
	"runtime"
	"strconv"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func bothKinds(t *testing.T, test func(t *testing.T, listen func(string) (Socket, error))) {
	t.Run("native", func(t *testing.T) { test(t, Listen) })
	t.Run("portable", func(t *testing.T) { test(t, listenPortable) })
}

// serveLengths answers with a request's first word, length and sender. It sends "later" by Send, and ignores "drop".
func serveLengths(s Socket) {
	s.Serve(func() Handler {
		return func(r *Request, room []byte) []byte {
			word, _, _ := bytes.Cut(r.Data, []byte(" "))
			reply := fmt.Appendf(room, "%s %d %s", word, len(r.Data), netip.AddrPortFrom(r.From.Addr.Addr().Unmap(), r.From.Addr.Port()))
			switch string(word) {
			case "later":
				_ = s.Send(Reply{reply, r.From})
			case "drop":
			default:
				return reply
			}
			return nil
		}
	}, func(err error) { panic(err) })
}

// dial returns a connected socket, which hears only the address that it asked.
func dial(t *testing.T, host string, s Socket) net.Conn {
	_, port, err := net.SplitHostPort(s.LocalAddr().String())
	require.NoError(t, err)
	from := &net.UDPAddr{IP: net.IPv4(127, 0, 0, 1)}
	if host == "::1" {
		from.IP = net.IPv6loopback
	}
	conn, err := (&net.Dialer{LocalAddr: from}).Dial("udp", net.JoinHostPort(host, port))
	require.NoError(t, err)
	t.Cleanup(func() { _ = conn.Close() })
	require.NoError(t, conn.SetDeadline(time.Now().Add(20*time.Second)))
	return conn
}

func read(t *testing.T, conn net.Conn) string {
	buf := make([]byte, MaxReply)
	n, err := conn.Read(buf)
	require.NoError(t, err)
	return string(buf[:n])
}

func TestAReplyComesFromTheAddressThatWasAsked(t *testing.T) {
	if runtime.GOOS != "linux" {
		t.Skip("only Linux has all of 127.0.0.0/8 on its loopback")
	}
	bothKinds(t, func(t *testing.T, listen func(string) (Socket, error)) {
		for address, hosts := range map[string][]string{
			":0": {"127.0.0.1", "127.0.0.9", "::1"}, "127.0.0.9:0": {"127.0.0.9"}, "[::1]:0": {"::1"},
		} {
			s, err := listen(address)
			require.NoError(t, err)
			serveLengths(s)
			for _, host := range hosts {
				for _, word := range []string{"now", "later"} {
					conn := dial(t, host, s)
					_, err = conn.Write(append([]byte(word+" "), make([]byte, 65000)...))
					require.NoError(t, err)
					assert.Equal(t, fmt.Sprint(word, " ", 65001+len(word), " ", conn.LocalAddr()), read(t, conn))
				}
			}
			s.Close()
		}
	})
}

func TestEachRequestOfABurstGetsItsOwnReply(t *testing.T) {
	bothKinds(t, func(t *testing.T, listen func(string) (Socket, error)) {
		s, err := listen("127.0.0.1:0")
		require.NoError(t, err)
		var conns []net.Conn
		for i := range 45 {
			conns = append(conns, dial(t, "127.0.0.1", s))
			for _, request := range []string{"drop", strconv.Itoa(1000 + i)} {
				_, err = conns[i].Write([]byte(request))
				require.NoError(t, err)
			}
		}
		serveLengths(s)
		for i, conn := range conns {
			assert.Equal(t, fmt.Sprint(1000+i, " 4 ", conn.LocalAddr()), read(t, conn))
		}

		var late []Reply
		for i, conn := range conns {
			late = append(late, Reply{[]byte(strconv.Itoa(i)), Peer{Addr: netip.MustParseAddrPort(conn.LocalAddr().String())}})
		}
		late[1].Data = make([]byte, maxRequest) // too large to send
		require.Error(t, s.Send(late...))
		for i, conn := range conns[2:] {
			assert.Equal(t, strconv.Itoa(2+i), read(t, conn))
		}

		s.Close()
		require.Error(t, s.Send(late[0]))
		again, err := listen(s.LocalAddr().String())
		require.NoError(t, err, "Close frees the address")
		again.Close()
	})
}
