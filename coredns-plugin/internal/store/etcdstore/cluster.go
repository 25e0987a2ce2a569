package etcdstore

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"strings"
	"sync"
	"time"

	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"
	clientv3 "go.etcd.io/etcd/client/v3"
	"go.uber.org/zap"
	"google.golang.org/grpc"

	"github.com/tenantzone/tenantzone/internal/credential"
)

const (
	// requestTimeout is how long a request is tried, at one member after another. An election takes etcd a second or so.
	requestTimeout = 2 * time.Second
	tryTimeout     = 900 * time.Millisecond
	betweenTries   = 25 * time.Millisecond
)

var errAway = errors.New("etcd cannot be used")

// Config says where the log is. It compares with ==.
type Config struct {
	Endpoints string // URLs, separated by spaces
	Prefix    string

	CACert, Cert, Key  string // files
	User, PasswordFile string
}

// cluster talks to one member at a time, and moves on when that fails. etcd's own client would go round them all, and
// so keep coming back to one that is cut off.
type cluster struct {
	config    Config
	endpoints []string

	mu      sync.Mutex
	current *clientv3.Client // nil until it is needed
	next    int
}

func newCluster(config Config) (*cluster, error) {
	c := &cluster{config: config, endpoints: strings.Fields(config.Endpoints)}
	_, err := c.settings()
	return c, err
}

// settings reads the files, so that each new connection uses renewed ones.
func (c *cluster) settings() (settings clientv3.Config, err error) {
	settings = clientv3.Config{
		Endpoints:       []string{c.endpoints[c.next]},
		Username:        c.config.User,
		DialTimeout:     tryTimeout,
		MaxUnaryRetries: 2,
		Logger:          zap.NewNop(),
		DialOptions:     []grpc.DialOption{grpc.WithChainUnaryInterceptor(failFast)},
	}
	if c.config.PasswordFile != "" {
		settings.Password, err = credential.Password(c.config.PasswordFile)
		if err != nil {
			return settings, fmt.Errorf("etcd_user: %w", err)
		}
	}
	if !strings.HasPrefix(settings.Endpoints[0], "https:") {
		return settings, nil
	}
	settings.TLS = &tls.Config{MinVersion: tls.VersionTLS12}
	if c.config.CACert != "" {
		settings.TLS.RootCAs, err = credential.Roots(c.config.CACert)
		if err != nil {
			return settings, fmt.Errorf("etcd_ca_cert: %w", err)
		}
	}
	if c.config.Cert != "" {
		pair, err := credential.KeyPair(c.config.Cert, c.config.Key)
		if err != nil {
			return settings, fmt.Errorf("etcd_cert: %w", err)
		}
		settings.TLS.Certificates = []tls.Certificate{pair}
	}
	return settings, nil
}

// failFast makes a call to a member that cannot be reached fail at once, and with the cause.
func failFast(ctx context.Context, method string, in, out any, conn *grpc.ClientConn, call grpc.UnaryInvoker,
	options ...grpc.CallOption,
) error {
	return call(ctx, method, in, out, conn, append(options, grpc.WaitForReady(false))...)
}

func (c *cluster) client() (*clientv3.Client, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.current != nil {
		return c.current, nil
	}
	settings, err := c.settings()
	c.next = (c.next + 1) % len(c.endpoints)
	if err == nil {
		c.current, err = clientv3.New(settings)
	}
	return c.current, err
}

func (c *cluster) drop(failed *clientv3.Client) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if failed != nil && c.current == failed {
		_ = failed.Close()
		c.current = nil
	}
}

func (c *cluster) close() {
	c.mu.Lock()
	last := c.current
	c.mu.Unlock()
	c.drop(last)
}

// do may send op more than once, so op must be harmless to repeat.
func (c *cluster) do(ctx context.Context, op clientv3.Op) (reply clientv3.OpResponse, err error) {
	var cause error
	for deadline := time.Now().Add(requestTimeout); ctx.Err() == nil; time.Sleep(betweenTries) {
		var client *clientv3.Client
		client, err = c.client()
		if err == nil {
			timeout := min(tryTimeout, max(time.Until(deadline), tryTimeout/3))
			try, cancel := context.WithTimeout(clientv3.WithRequireLeader(ctx), timeout)
			reply, err = client.Do(try, op)
			cancel()
		}
		if err == nil {
			return reply, nil
		}
		c.drop(client)
		if cause == nil || !errors.Is(err, context.DeadlineExceeded) {
			cause = err
		}
		if advice := refusals[rpctypes.ErrorDesc(err)]; advice != "" {
			return reply, fmt.Errorf("%w: %s", err, advice)
		}
		if time.Now().After(deadline) {
			advice := fmt.Sprintf("check that most of its members are up, and that %s can be reached", c.config.Endpoints)
			if strings.HasPrefix(c.config.Endpoints, "https:") { // under TLS 1.3 a refused client may see only a closed connection
				advice += " with this etcd_ca_cert and etcd_cert"
			}
			return reply, fmt.Errorf("%w: %s: %w", errAway, advice, cause)
		}
	}
	return reply, ctx.Err()
}

// refusals are the answers that every member would give.
var refusals = map[string]string{
	rpctypes.ErrAuthFailed.Error():       "check etcd_user",
	rpctypes.ErrUserEmpty.Error():        "add etcd_user, or etcd_cert",
	rpctypes.ErrPermissionDenied.Error(): "give this server's user readwrite on etcd_prefix",
	rpctypes.ErrNoSpace.Error():          "compact and defragment etcd, disarm its alarm, and set its auto-compaction-retention",
}

// watch yields the keys that are put under a prefix. The channel closes when the member is left.
func (c *cluster) watch(ctx context.Context, prefix string, revision int64) clientv3.WatchChan {
	client, err := c.client()
	if err != nil {
		closed := make(chan clientv3.WatchResponse)
		close(closed)
		return closed
	}
	ctx = clientv3.WithRequireLeader(ctx)
	return client.Watch(ctx, prefix, clientv3.WithPrefix(), clientv3.WithRev(revision), clientv3.WithFilterDelete())
}
