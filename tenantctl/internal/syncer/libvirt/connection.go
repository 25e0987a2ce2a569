// Package libvirt reads the machines of a libvirt daemon through its RPC protocol.
package libvirt

import (
	"context"
	"errors"
	"io/fs"
	"net"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"

	rpc "github.com/digitalocean/go-libvirt"
	"github.com/digitalocean/go-libvirt/socket/dialers"

	"github.com/tenantzone/tenantzone/internal/fault"
)

// Daemon is where libvirt is reached.
type Daemon struct {
	uri               *url.URL
	driver, transport string
}

// ParseURI reads a connection URI such as qemu:///system. It does not connect.
func ParseURI(text string) (Daemon, error) {
	uri, err := url.Parse(text)
	if err != nil || uri.Scheme == "" || !strings.HasPrefix(uri.Path, "/") {
		return Daemon{}, fault.Usage("a libvirt URI looks like qemu:///system or qemu+ssh://user@host/system; aliases are not read")
	}
	driver, transport, named := strings.Cut(uri.Scheme, "+")
	switch {
	case !named && uri.Host == "":
		transport = "unix"
	case !named:
		transport = "tls"
	case !slices.Contains([]string{"unix", "tcp", "tls", "ssh", "libssh", "libssh2"}, transport):
		return Daemon{}, fault.Usage("libvirt transport %q is not supported; use unix, ssh, libssh, tls or tcp", transport)
	}
	if (transport == "unix") != (uri.Host == "") {
		return Daemon{}, fault.Usage("a libvirt URI has a host unless its transport is unix; %s does not fit", uri.Redacted())
	}
	return Daemon{uri: uri, driver: driver, transport: transport}, nil
}

// String is the URI without its password.
func (d Daemon) String() string { return d.uri.Redacted() }

// sockets are the paths at which a local daemon may listen: the driver's own daemon, and then the single libvirtd. The
// read-only sockets are enough, and need no group.
func (d Daemon) sockets(getenv func(string) string) []string {
	if socket := d.uri.Query().Get("socket"); socket != "" {
		return []string{socket}
	}
	dir, suffix := "/run/libvirt", "-sock-ro"
	if d.uri.Path == "/session" {
		dir, suffix = filepath.Join(getenv("HOME"), ".cache/libvirt"), "-sock"
		if runtime := getenv("XDG_RUNTIME_DIR"); runtime != "" {
			dir = filepath.Join(runtime, "libvirt")
		}
	}
	return []string{filepath.Join(dir, "virt"+d.driver+"d"+suffix), filepath.Join(dir, "libvirt"+suffix)}
}

// connect makes a connection that is closed when ctx ends.
func (d Daemon) connect(ctx context.Context) (*rpc.Libvirt, error) {
	if d.transport != "unix" {
		client, err := rpc.ConnectToURI(d.uri)
		if err == nil {
			context.AfterFunc(ctx, func() { _ = client.Disconnect() })
		}
		return client, err
	}
	var failures error
	for _, socket := range d.sockets(os.Getenv) {
		conn, err := new(net.Dialer).DialContext(ctx, "unix", socket)
		if err != nil {
			failures = errors.Join(failures, err)
			continue
		}
		context.AfterFunc(ctx, func() { _ = conn.Close() })
		client := rpc.NewWithDialer(dialers.NewAlreadyConnected(conn))
		return client, client.ConnectToURI(rpc.RemoteURI(d.uri))
	}
	return nil, failures
}

// withConnection runs work on a new connection. The client's calls take no context, so they are left behind when ctx ends.
func withConnection[T any](ctx context.Context, d Daemon, work func(*rpc.Libvirt) (T, error)) (T, error) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	var result, none T
	done := make(chan error, 1)
	go func() {
		client, err := d.connect(ctx)
		if err == nil {
			result, err = work(client)
		}
		done <- err
	}()
	select {
	case <-ctx.Done():
		return none, d.failure(ctx.Err())
	case err := <-done:
		if err != nil {
			return none, d.failure(err)
		}
		return result, nil
	}
}

// isDaemonError tells the daemon's own error from a failure of the connection.
func isDaemonError(err error) bool {
	_, answered := errors.AsType[rpc.Error](err)
	return answered
}

func (d Daemon) failure(err error) error {
	if isDaemonError(err) || errors.Is(err, fs.ErrPermission) {
		return fault.Refused("libvirt at %s: %w", d, err)
	}
	return fault.Unavailable("cannot reach libvirt at %s: %w", d, err)
}
