package lxd

import (
	"context"
	"encoding/json"
	"slices"
	"strings"

	"github.com/coder/websocket"
)

const maxEvent = 1 << 20

// Watch follows the project's lifecycle events. There is none for a lease, so it does not replace polling.
func (s *Source) Watch(ctx context.Context, wake func()) error {
	dialing, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	address := s.Client.base + "/1.0/events?" + s.query("type", "lifecycle").Encode()
	//nolint:bodyclose // Dial closes it.
	conn, _, err := websocket.Dial(dialing, address, &websocket.DialOptions{HTTPClient: s.Client.http})
	if err != nil {
		return s.Client.connectionError(err)
	}
	defer func() { _ = conn.CloseNow() }()
	conn.SetReadLimit(maxEvent)
	wake()
	for {
		_, event, err := conn.Read(ctx)
		if err != nil {
			return s.Client.connectionError(err)
		}
		if mayChangeNames(event) {
			wake()
		}
	}
}

// mayChangeNames is false for the events that come in floods from work inside a guest. Any other is worth a read.
func mayChangeNames(event []byte) bool {
	var e struct {
		Metadata struct {
			Action string `json:"action"`
		} `json:"metadata"`
	}
	return json.Unmarshal(event, &e) != nil || !slices.ContainsFunc(
		[]string{"instance-exec", "instance-file-", "instance-console", "instance-log-", "instance-metadata-", "image-"},
		func(prefix string) bool { return strings.HasPrefix(e.Metadata.Action, prefix) })
}
