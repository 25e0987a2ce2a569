package lxd

import (
	"context"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/tenantzone/tenantzone/internal/fault"
)

// Local is a client of the daemon at a unix socket. It does not connect yet.
func Local(socket string) (*Client, error) {
	socket, err := filepath.Abs(socket)
	if err != nil {
		return nil, err
	}
	dial := func(ctx context.Context, _, _ string) (net.Conn, error) {
		return new(net.Dialer).DialContext(ctx, "unix", socket)
	}
	return newClient(socket, "http://unix.socket", &http.Transport{DialContext: dial}), nil
}

var usualSockets = []string{
	"/var/snap/lxd/common/lxd/unix.socket", "/var/lib/lxd/unix.socket", "/run/incus/unix.socket", "/var/lib/incus/unix.socket",
}

// findSocket returns the socket that the environment names, or else the one that is at a usual path.
func findSocket(getenv func(string) string, usual []string) (string, error) {
	var found []string
	for _, product := range []string{"LXD", "INCUS"} {
		if socket := getenv(product + "_SOCKET"); socket != "" {
			found = append(found, socket)
		} else if dir := getenv(product + "_DIR"); dir != "" {
			found = append(found, filepath.Join(dir, "unix.socket"))
		}
	}
	if len(found) == 0 {
		found = existing(usual)
	}
	found = slices.Compact(found)
	switch len(found) {
	case 0:
		return "", fault.Unavailable("found no socket at %s; start LXD or Incus, or give --socket or --url", strings.Join(usual, ", "))
	case 1:
		return found[0], nil
	}
	return "", fault.Usage("there are several daemons (%s); choose one with --socket", strings.Join(found, ", "))
}

// existing returns the paths that are there, without further links to the same file.
func existing(paths []string) []string {
	var found []string
	var seen []os.FileInfo
	for _, path := range paths {
		info, err := os.Stat(path)
		if err == nil && !slices.ContainsFunc(seen, func(other os.FileInfo) bool { return os.SameFile(info, other) }) {
			found = append(found, path)
			seen = append(seen, info)
		}
	}
	return found
}
