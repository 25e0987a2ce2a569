// Package etcd runs an etcd cluster on loopback, with each member a process of its own and every link a relay that
// can fail. The members have etcd's default limits and timers.
package etcd

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"

	"go.etcd.io/etcd/api/v3/etcdserverpb"
	clientv3 "go.etcd.io/etcd/client/v3"
	"go.uber.org/zap"

	"github.com/tenantzone/tenantzone/integration/internal/relay"
	"github.com/tenantzone/tenantzone/integration/internal/wait"
)

// Cluster is members that have formed a cluster.
type Cluster struct {
	Members []*Member

	certificates *Certificates
	// rootPassword is set by Restrict.
	rootPassword string
}

// Start runs a cluster with its files under dir. With certificates, it speaks TLS to clients and demands theirs.
func Start(ctx context.Context, dir string, size int, certificates *Certificates) (*Cluster, error) {
	c := &Cluster{certificates: certificates}
	if err := c.form(ctx, dir, size); err != nil {
		c.Close()
		return nil, err
	}
	return c, nil
}

func (c *Cluster) form(ctx context.Context, dir string, size int) error {
	var peers []string
	for i := range size {
		m := &Member{name: fmt.Sprint("member", i), cluster: c}
		m.dir, c.Members = filepath.Join(dir, m.name), append(c.Members, m)
		if err := errors.Join(os.MkdirAll(m.dir, 0o700), m.reserve()); err != nil {
			return err
		}
		peers = append(peers, m.name+"="+m.peerURL())
	}
	for _, m := range c.Members {
		if err := m.configure(strings.Join(peers, ",")); err != nil {
			return err
		}
	}
	if err := c.Resume(ctx); err != nil {
		return err
	}
	for _, m := range c.Members {
		status, err := m.status(ctx)
		if err != nil {
			return err
		}
		m.id = status.Header.MemberId
	}
	return nil
}

// Resume starts the members that are down, and waits until each serves.
func (c *Cluster) Resume(ctx context.Context) error {
	for _, m := range c.Members {
		if !m.running() {
			if err := m.launch(); err != nil {
				return err
			}
		}
	}
	for _, m := range c.Members {
		err := m.Process.WaitFor(ctx, m.name+" to serve", func(ctx context.Context) error {
			return m.briefly(ctx, func(ctx context.Context, client *clientv3.Client) error {
				_, err := client.Get(ctx, "any")
				return err
			})
		})
		if err != nil {
			return err
		}
	}
	return nil
}

// Leader waits until one of the members says that it leads, and returns the one with the latest term.
func (c *Cluster) Leader(ctx context.Context) (leader *Member, err error) {
	err = wait.For(ctx, "a leader", func(ctx context.Context) error {
		var term uint64
		for _, m := range c.Members {
			if status, err := m.status(ctx); err == nil && status.Leader == m.id && status.RaftTerm > term {
				leader, term = m, status.RaftTerm
			}
		}
		if leader == nil {
			return errors.New("no member leads")
		}
		return nil
	})
	return leader, err
}

// Next is the member after m, going round.
func (c *Cluster) Next(m *Member) *Member {
	for i, other := range c.Members[1:] {
		if c.Members[i] == m {
			return other
		}
	}
	return c.Members[0]
}

// MoveLeader has the leader hand over to the next member.
func (c *Cluster) MoveLeader(ctx context.Context) error {
	return wait.For(ctx, "the leader to hand over", func(ctx context.Context) error {
		leader, err := c.Leader(ctx)
		if err != nil {
			return err
		}
		return leader.briefly(ctx, func(ctx context.Context, client *clientv3.Client) error {
			_, err := client.MoveLeader(ctx, c.Next(leader).id)
			return err
		})
	})
}

// Isolate sets the fault of every link between m and the other members. Clients still reach it.
func (c *Cluster) Isolate(m *Member, fault relay.Fault) {
	m.peers.Set(fault)
	for _, other := range c.Members {
		other.peers.SetFor(strconv.FormatUint(m.id, 16), fault)
	}
}

// Contents is every key, with its value.
func (c *Cluster) Contents(ctx context.Context) (map[string]string, error) {
	contents := map[string]string{}
	return contents, c.call(ctx, func(client *clientv3.Client) error {
		all, err := client.Get(ctx, "", clientv3.WithPrefix())
		if err != nil {
			return err
		}
		for _, entry := range all.Kvs {
			contents[string(entry.Key)] = string(entry.Value)
		}
		return nil
	})
}

// Compact drops all history, so that no watch can go on from where it was.
func (c *Cluster) Compact(ctx context.Context) error {
	return c.call(ctx, func(client *clientv3.Client) error {
		// Compaction keeps the revision that it is given, so that is one that no one else wrote.
		const key = "compaction"
		if _, err := client.Put(ctx, key, ""); err != nil {
			return err
		}
		deleted, err := client.Delete(ctx, key)
		if err != nil {
			return err
		}
		_, err = client.Compact(ctx, deleted.Header.Revision, clientv3.WithCompactPhysical())
		return err
	})
}

// DeletePrefix deletes the keys that start with prefix.
func (c *Cluster) DeletePrefix(ctx context.Context, prefix string) error {
	return c.call(ctx, func(client *clientv3.Client) error {
		_, err := client.Delete(ctx, prefix, clientv3.WithPrefix())
		return err
	})
}

// SetFull raises or disarms the alarm that etcd raises at its quota.
func (c *Cluster) SetFull(ctx context.Context, full bool) error {
	request := &etcdserverpb.AlarmRequest{
		Action: etcdserverpb.AlarmRequest_DEACTIVATE, MemberID: c.Members[0].id, Alarm: etcdserverpb.AlarmType_NOSPACE,
	}
	if full {
		request.Action = etcdserverpb.AlarmRequest_ACTIVATE
	}
	return c.call(ctx, func(client *clientv3.Client) error {
		_, err := etcdserverpb.NewMaintenanceClient(client.ActiveConnection()).Alarm(ctx, request)
		return err
	})
}

// Restrict turns authentication on, with a user who may read and write only the keys that start with prefix.
func (c *Cluster) Restrict(ctx context.Context, user, password, prefix string) error {
	const root, rootPassword = "root", "the root's password"
	return c.call(ctx, func(client *clientv3.Client) error {
		for name, password := range map[string]string{root: rootPassword, user: password} {
			_, userErr := client.UserAdd(ctx, name, password)
			_, roleErr := client.RoleAdd(ctx, name)
			_, grantErr := client.UserGrantRole(ctx, name, name)
			if err := errors.Join(userErr, roleErr, grantErr); err != nil {
				return err
			}
		}
		end, readWrite := clientv3.GetPrefixRangeEnd(prefix), clientv3.PermissionType(clientv3.PermReadWrite)
		if _, err := client.RoleGrantPermission(ctx, user, prefix, end, readWrite); err != nil {
			return err
		}
		c.rootPassword = rootPassword
		_, err := client.AuthEnable(ctx)
		return err
	})
}

// call gives work a client of the leader.
func (c *Cluster) call(ctx context.Context, work func(*clientv3.Client) error) error {
	leader, err := c.Leader(ctx)
	if err != nil {
		return err
	}
	return leader.call(ctx, work)
}

func (c *Cluster) clientConfig(ctx context.Context, url string) clientv3.Config {
	config := clientv3.Config{Context: ctx, Endpoints: []string{url}, Logger: zap.NewNop()}
	if c.certificates != nil {
		config.TLS = c.certificates.client
	}
	if c.rootPassword != "" {
		config.Username, config.Password = "root", c.rootPassword
	}
	return config
}

func (c *Cluster) scheme() string {
	if c.certificates != nil {
		return "https://"
	}
	return "http://"
}

// Close kills the members. Their files stay.
func (c *Cluster) Close() {
	for _, m := range c.Members {
		m.close()
	}
}
