package etcd

import (
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"sync"
	"time"

	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/tenantzone/tenantzone/integration/internal/port"
	"github.com/tenantzone/tenantzone/integration/internal/proc"
	"github.com/tenantzone/tenantzone/integration/internal/relay"
	"github.com/tenantzone/tenantzone/integration/internal/stack"
)

// program is the path of cmd/etcdmember, which go.mod names as a tool, so that Go builds it once and keeps it.
var program = sync.OnceValues(func() (string, error) {
	repo, err := stack.Repo()
	if err != nil {
		return "", err
	}
	var complaint strings.Builder
	cmd := exec.Command("go", "tool", "-n", "etcdmember")
	cmd.Dir, cmd.Env, cmd.Stderr = filepath.Join(repo, "integration"), append(os.Environ(), "GOWORK=off"), &complaint
	path, err := cmd.Output()
	if err != nil {
		return "", fmt.Errorf("building etcdmember: %w\n%s", err, &complaint)
	}
	return strings.TrimSpace(string(path)), nil
})

// sender finds the ID of the calling member in a request to a peer.
var sender = regexp.MustCompile(`\r\nX-Server-From: ([0-9a-f]+)\r\n`)

// Member is one etcd server.
type Member struct {
	// Process is the latest run. After a kill, Cluster.Resume starts another.
	Process *proc.Process

	cluster              *Cluster
	name, dir            string
	id                   uint64
	clientPort, peerPort *port.Port
	// peers is how the other members reach it.
	peers *relay.Relay
}

func (m *Member) reserve() (err error) {
	if m.clientPort, err = port.Reserve(); err != nil {
		return err
	}
	if m.peerPort, err = port.Reserve(); err != nil {
		return err
	}
	m.peers, err = relay.Start(m.peerPort.V4(), sender)
	return err
}

// URL is where clients reach the member with no relay between.
func (m *Member) URL() string { return m.cluster.scheme() + m.clientPort.V4().String() }

func (m *Member) peerURL() string { return "http://" + m.peers.Addr().String() }

// DataDir holds all of the member's state.
func (m *Member) DataDir() string { return filepath.Join(m.dir, "data") }

func (m *Member) configure(initialCluster string) error {
	text := fmt.Sprintf(`name: %s
data-dir: data
log-level: warn
bcrypt-cost: 4
listen-client-urls: %[2]s
advertise-client-urls: %[2]s
listen-peer-urls: http://%s
initial-advertise-peer-urls: %s
initial-cluster: %s
`, m.name, m.URL(), m.peerPort.V4(), m.peerURL(), initialCluster)
	if c := m.cluster.certificates; c != nil {
		text += fmt.Sprintf("client-transport-security: {cert-file: %q, key-file: %q, trusted-ca-file: %q, client-cert-auth: true}\n",
			c.serverCert, c.serverKey, c.CA)
	}
	return stack.WriteFile(filepath.Join(m.dir, "etcd.yaml"), text)
}

func (m *Member) launch() error {
	path, err := program()
	if err != nil {
		return err
	}
	cmd := exec.Command(path, "etcd.yaml")
	cmd.Dir = m.dir
	m.Process, err = proc.Start(cmd, filepath.Join(m.dir, "etcd.log"))
	return err
}

func (m *Member) running() bool {
	if m.Process == nil {
		return false
	}
	select {
	case <-m.Process.Done():
		return false
	default:
		return true
	}
}

func (m *Member) call(ctx context.Context, work func(*clientv3.Client) error) error {
	// The client would wait a second before it tried a closed port again.
	probe, err := new(net.Dialer).DialContext(ctx, "tcp", m.clientPort.V4().String())
	if err != nil {
		return err
	}
	_ = probe.Close()
	client, err := clientv3.New(m.cluster.clientConfig(ctx, m.URL()))
	if err != nil {
		return err
	}
	defer client.Close()
	return work(client)
}

// briefly is call for a caller that will try again.
func (m *Member) briefly(ctx context.Context, work func(context.Context, *clientv3.Client) error) error {
	ctx, cancel := context.WithTimeout(ctx, 3*time.Second)
	defer cancel()
	return m.call(ctx, func(client *clientv3.Client) error { return work(ctx, client) })
}

func (m *Member) status(ctx context.Context) (status *clientv3.StatusResponse, err error) {
	err = m.briefly(ctx, func(ctx context.Context, client *clientv3.Client) (err error) {
		status, err = client.Status(ctx, m.URL())
		return err
	})
	return status, err
}

// CopyTo kills the member, and copies its state to a new folder.
func (m *Member) CopyTo(dir string) error {
	m.Process.Kill()
	return os.CopyFS(dir, os.DirFS(m.DataDir()))
}

// RestoreFrom kills the member, and replaces its state by a copy, which it uses up.
func (m *Member) RestoreFrom(dir string) error {
	return errors.Join(m.Wipe(), os.Rename(dir, m.DataDir()))
}

// Wipe kills the member, and removes its state.
func (m *Member) Wipe() error {
	m.Process.Kill()
	return os.RemoveAll(m.DataDir())
}

func (m *Member) close() {
	if m.Process != nil {
		m.Process.Kill()
	}
	if m.peers != nil {
		m.peers.Close()
	}
	for _, p := range []*port.Port{m.clientPort, m.peerPort} {
		if p != nil {
			p.Release()
		}
	}
}
