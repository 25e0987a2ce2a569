package stack

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"

	"github.com/tenantzone/tenantzone/integration/internal/port"
	"github.com/tenantzone/tenantzone/integration/internal/proc"
)

// Node is one server process on Raft storage, not in dev mode: it starts sealed and keeps its data.
type Node struct {
	// Addr is the API's URL.
	Addr string
	// PluginDir is the server's plugin_directory.
	PluginDir string
	// Process is the latest run.
	Process *proc.Process

	binary, dir  string
	api, cluster *port.Port
	anonymous    *Client
}

const nodeConfig = `
disable_mlock    = true
api_addr         = "http://%[1]s"
cluster_addr     = "https://%[2]s"
plugin_directory = %[3]q

listener "tcp" {
  address         = "%[1]s"
  cluster_address = "%[2]s"
  tls_disable     = true
}

storage "raft" {
  path                   = %[4]q
  node_id                = "%[1]s"
  %[5]s
}
`

// StartNode starts a server that is not initialized, with its files under dir.
func StartNode(ctx context.Context, binary, dir string) (*Node, error) {
	return startNode(ctx, binary, dir, "performance_multiplier = 1")
}

// startNode takes timings, which are lines for the storage block.
func startNode(ctx context.Context, binary, dir, timings string) (*Node, error) {
	n := &Node{binary: binary}
	if err := n.configure(dir, timings); err != nil {
		n.Close()
		return nil, err
	}
	if err := n.Start(ctx); err != nil {
		n.Close()
		return nil, err
	}
	return n, nil
}

func (n *Node) configure(dir, timings string) (err error) {
	for _, sub := range []string{"plugins", "raft"} {
		if err := os.MkdirAll(filepath.Join(dir, sub), 0o700); err != nil {
			return err
		}
	}
	// A host refuses a plugin directory whose path holds a symbolic link.
	if n.dir, err = filepath.EvalSymlinks(dir); err != nil {
		return err
	}
	n.PluginDir = filepath.Join(n.dir, "plugins")
	if n.api, err = port.Reserve(); err != nil {
		return err
	}
	if n.cluster, err = port.Reserve(); err != nil {
		return err
	}
	n.Addr = "http://" + n.api.V4().String()
	if n.anonymous, err = NewClient(n.Addr, "", ""); err != nil {
		return err
	}
	config := fmt.Sprintf(nodeConfig, n.api.V4(), n.cluster.V4(), n.PluginDir, filepath.Join(n.dir, "raft"), timings)
	return WriteFile(filepath.Join(n.dir, "server.hcl"), config)
}

// Start runs the server, again after Process.Stop or Process.Kill, and waits until it answers. It is then sealed.
func (n *Node) Start(ctx context.Context) error {
	cmd := exec.Command(n.binary, "server", "-config=server.hcl")
	cmd.Dir = n.dir
	cmd.Env = Environ("HOME=" + n.dir)
	process, err := proc.Start(cmd, filepath.Join(n.dir, "server.log"))
	if err != nil {
		return err
	}
	n.Process = process
	return process.WaitFor(ctx, "the host to listen", func(ctx context.Context) error {
		_, err := n.anonymous.API.Sys().SealStatusWithContext(ctx)
		return err
	})
}

func (n *Node) waitActive(ctx context.Context) error {
	return n.Process.WaitFor(ctx, "the host to be active", n.checkActive)
}

func (n *Node) checkActive(ctx context.Context) error {
	health, err := n.anonymous.API.Sys().HealthWithContext(ctx)
	if err != nil {
		return err
	}
	if health.Sealed || health.Standby {
		return errors.New("it is sealed or on standby")
	}
	return nil
}

// Close stops the server and gives up its ports. Its files stay.
func (n *Node) Close() {
	if n.Process != nil {
		n.Process.Stop()
	}
	for _, p := range []*port.Port{n.api, n.cluster} {
		if p != nil {
			p.Release()
		}
	}
}
