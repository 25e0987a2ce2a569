package checkup

import (
	"context"
	"errors"
	"os"

	"github.com/miekg/dns"
)

// sockets keeps one socket for each network and server. One for each zone would use up the machine's ports, since a closed
// connection keeps its port for a minute.
type sockets map[string]*dns.Conn

// exchange sends a message and returns the reply.
func (s sockets) exchange(ctx context.Context, client *dns.Client, server string, m *dns.Msg) (*dns.Msg, error) {
	if m.IsTsig() != nil {
		// The library would sign the next message on the socket as if it followed this one. Signing also takes the TSIG out.
		reply, _, err := client.ExchangeContext(ctx, m.Copy(), server)
		return reply, err
	}
	key := client.Net + " " + server
	conn, reused := s[key]
	if !reused {
		var err error
		conn, err = client.DialContext(ctx, server)
		if err != nil {
			return nil, err
		}
		s[key] = conn
	}
	defer context.AfterFunc(ctx, func() { conn.Close() })()
	reply, _, err := client.ExchangeWithConnContext(ctx, m, conn)
	if err == nil {
		return reply, nil
	}
	conn.Close()
	delete(s, key)
	if reused && !errors.Is(err, os.ErrDeadlineExceeded) {
		return s.exchange(ctx, client, server, m) // A server may close a connection after some queries, or when it is idle.
	}
	return reply, err
}

func (s sockets) close() {
	for _, conn := range s {
		conn.Close()
	}
}
