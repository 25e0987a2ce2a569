// Package collector is a dnstap collector on a Unix socket.
package collector

import (
	"net"

	framestream "github.com/farsightsec/golang-framestream"
)

const maxFrame = 1 << 17

// Listen takes connections until the listener is closed. It calls take with each encoded message, on its connection's
// goroutine. take must not keep the bytes.
func Listen(socket string, take func(frame []byte)) (net.Listener, error) {
	listener, err := net.Listen("unix", socket)
	if err != nil {
		return nil, err
	}
	go func() {
		for {
			conn, err := listener.Accept()
			if err != nil {
				return
			}
			go read(conn, take)
		}
	}()
	return listener, nil
}

// read ends when the server does. What a broken connection loses is missing from what take got.
func read(conn net.Conn, take func(frame []byte)) {
	defer conn.Close()
	options := &framestream.ReaderOptions{ContentTypes: [][]byte{[]byte("protobuf:dnstap.Dnstap")}, Bidirectional: true}
	reader, err := framestream.NewReader(conn, options)
	if err != nil {
		return
	}
	frame := make([]byte, maxFrame)
	for {
		size, err := reader.ReadFrame(frame)
		if err != nil {
			return
		}
		take(frame[:size])
	}
}
