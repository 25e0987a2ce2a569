package console

import (
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestASourcePastItsLimitIsClosedUntilItGivesAConnectionUp(t *testing.T) {
	socket, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	listener := limitConnections(socket, 1)
	defer listener.Close()
	accepted := make(chan net.Conn, 3)
	go func() {
		for conn, err := listener.Accept(); err == nil; conn, err = listener.Accept() {
			accepted <- conn
		}
	}()
	dial := func() net.Conn {
		conn, err := net.Dial("tcp", socket.Addr().String())
		require.NoError(t, err)
		t.Cleanup(func() { conn.Close() })
		return conn
	}

	dial()
	first := <-accepted
	_, err = dial().Read(make([]byte, 1))
	require.ErrorIs(t, err, io.EOF)
	require.NoError(t, first.Close())
	assert.Equal(t, dial().LocalAddr().String(), (<-accepted).RemoteAddr().String())
}

func TestOnlyAProxyIsBelievedAboutThePeer(t *testing.T) {
	request := httptest.NewRequest(http.MethodGet, "/", nil)
	request.RemoteAddr = "127.0.0.1:4000"
	request.Header.Set("X-Forwarded-For", "192.0.2.1, 192.0.2.2")
	for url, want := range map[string]string{"": "127.0.0.1", "https://console.example.net/": "192.0.2.2"} {
		address, err := newSharedAddress(Options{Listen: "127.0.0.1:0", URL: url})
		require.NoError(t, err)
		assert.Equal(t, want, address.peer(request).String())
		assert.Equal(t, url != "", address.isOwnHost("console.example.net"))
		assert.Equal(t, url == "", address.isOwnHost("127.0.0.1"))
	}
}
