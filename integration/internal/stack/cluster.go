package stack

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strconv"

	"github.com/openbao/openbao/api/v2"

	"github.com/tenantzone/tenantzone/integration/internal/wait"
)

const clusterSize = 3

// clusterTimings let a leader miss its followers for 1.5 s, which a busy machine needs, and make new nodes voters soon.
const clusterTimings = `performance_multiplier = 3
  autopilot_reconcile_interval = "500ms"
  autopilot_update_interval    = "500ms"`

// Cluster is three hosts on one Raft log, each a voter with the plugin installed.
type Cluster struct{ Hosts []*Host }

// StartCluster starts the program binary three times, with the files under dir.
func StartCluster(ctx context.Context, binary, dir string) (*Cluster, error) {
	c := &Cluster{}
	if err := c.form(ctx, binary, dir); err != nil {
		c.Close()
		return nil, err
	}
	return c, nil
}

func (c *Cluster) form(ctx context.Context, binary, dir string) error {
	for i := range clusterSize {
		node, err := startNode(ctx, binary, filepath.Join(dir, "node"+strconv.Itoa(i)), clusterTimings)
		if err != nil {
			return err
		}
		c.Hosts = append(c.Hosts, &Host{Node: node})
	}
	first := c.Hosts[0]
	if err := first.initialize(ctx); err != nil {
		return err
	}
	if err := first.RegisterPlugin(ctx); err != nil {
		return err
	}
	if _, err := first.Root.Write(ctx, "sys/storage/raft/autopilot/configuration", Fields{"server_stabilization_time": "1s"}); err != nil {
		return err
	}
	for _, h := range c.Hosts[1:] {
		if err := h.join(ctx, first); err != nil {
			return fmt.Errorf("joining %s to the cluster: %w", h.Addr, err)
		}
	}
	for _, h := range c.Hosts[1:] {
		if err := h.waitServing(ctx); err != nil {
			return err
		}
	}
	return wait.For(ctx, "every node to be a voter", first.allVote)
}

func (h *Host) join(ctx context.Context, leader *Host) error {
	h.UnsealKey, h.PluginVersion, h.Root = leader.UnsealKey, leader.PluginVersion, leader.Root.At(h.Node)
	if err := os.Link(filepath.Join(leader.PluginDir, PluginBinary), filepath.Join(h.PluginDir, PluginBinary)); err != nil {
		return err
	}
	if _, err := h.anonymous.API.Sys().RaftJoinWithContext(ctx, &api.RaftJoinRequest{LeaderAPIAddr: leader.Addr}); err != nil {
		return err
	}
	_, err := h.anonymous.API.Sys().UnsealWithContext(ctx, h.UnsealKey)
	return err
}

func (h *Host) allVote(ctx context.Context) error {
	response, err := h.Root.Read(ctx, "sys/storage/raft/autopilot/state")
	if err != nil {
		return err
	}
	if voters := response.Strings("voters"); len(voters) < clusterSize {
		return fmt.Errorf("the voters are %v", voters)
	}
	return nil
}

// waitServing waits until the host answers with a token, by itself or by forwarding.
func (h *Host) waitServing(ctx context.Context) error {
	return h.Process.WaitFor(ctx, h.Addr+" to serve", func(ctx context.Context) error {
		_, err := h.Root.Read(ctx, "sys/mounts")
		return err
	})
}

// Active waits until a host is active, and returns it.
func (c *Cluster) Active(ctx context.Context) (active *Host, err error) {
	err = wait.For(ctx, "an active node", func(ctx context.Context) error {
		var failures error
		for _, h := range c.Hosts {
			err := h.checkActive(ctx)
			if err == nil {
				active = h
				return nil
			}
			failures = errors.Join(failures, err)
		}
		return failures
	})
	return active, err
}

// StepDown has the active host give way, and returns the other host that takes over.
func (c *Cluster) StepDown(ctx context.Context, old *Host) (active *Host, err error) {
	err = wait.For(ctx, "another node to take over", func(ctx context.Context) error {
		if active, err = c.Active(ctx); err != nil || active != old {
			return err
		}
		// It can win the election again, and is then asked again.
		if err := old.Root.API.Sys().StepDownWithContext(ctx); err != nil {
			return err
		}
		return errors.New("the same node is active")
	})
	return active, err
}

// Rejoin starts a host that was killed, and waits until it serves.
func (h *Host) Rejoin(ctx context.Context) error {
	if err := h.Start(ctx); err != nil {
		return err
	}
	if _, err := h.anonymous.API.Sys().UnsealWithContext(ctx, h.UnsealKey); err != nil {
		return fmt.Errorf("unsealing: %w", err)
	}
	return h.waitServing(ctx)
}

// Close kills the hosts: one that has lost its peers is slow to stop. Their files stay.
func (c *Cluster) Close() {
	for _, h := range c.Hosts {
		h.Process.Kill()
		h.Close()
	}
}
