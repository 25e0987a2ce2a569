package stack

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/tenantzone/tenantzone/integration/internal/port"
	"github.com/tenantzone/tenantzone/integration/internal/proc"
)

// CoreDNSConfig is what varies between Corefiles. The zero value serves the default pool with a token file.
type CoreDNSConfig struct {
	// Port defaults to the site's DNSPort.
	Port *port.Port
	// Wildcard leaves out the bind line, so that the server takes every address. It is for a private network namespace.
	Wildcard bool
	// OpenBao is the URLs that the server calls, with spaces between. It defaults to the host's own.
	OpenBao string
	// Mount defaults to the site's own.
	Mount string
	// Login defaults to the site's DNS login.
	Login *Login
	// AppRole has the server log in by itself, and not read a token file.
	AppRole bool
	// Refresh is the time between polls; zero leaves the server's default.
	Refresh time.Duration
	// HTTP is the port of the HTTP API, on 127.0.0.1. Without one there is no API.
	HTTP *port.Port
	// Plugin is more lines for the tenantzone directive, Block for its server block, and After for the end of the file.
	Plugin, Block, After []string
	// Launcher is a command, such as taskset, that is given the server's command line and becomes the server.
	Launcher []string
}

// CoreDNS is bin/coredns serving one site, on 127.0.0.1 and on ::1 where there is one.
type CoreDNS struct {
	// Config takes effect at the next Start or Reload.
	Config CoreDNSConfig
	// Process is the latest run.
	Process *proc.Process
	// DataDir is the plugin's data_dir, and TokenFile its token_file.
	DataDir, TokenFile string

	site    *Site
	dir     string
	metrics *port.Port
}

// NewCoreDNS prepares a server with its files under dir. It does not start it.
func (s *Site) NewCoreDNS(dir string, config CoreDNSConfig) (*CoreDNS, error) {
	config.Port = cmp.Or(config.Port, s.DNSPort)
	config.Login = cmp.Or(config.Login, s.DNS)
	c := &CoreDNS{Config: config, site: s, dir: dir, DataDir: filepath.Join(dir, "data"), TokenFile: filepath.Join(dir, "token")}
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return nil, err
	}
	login := config.Login
	for name, text := range map[string]string{"token": login.Token(), "role-id": login.RoleID, "secret-id": login.SecretID} {
		if err := WriteFile(filepath.Join(dir, name), text+"\n"); err != nil {
			return nil, err
		}
	}
	var err error
	if c.metrics, err = port.Reserve(); err != nil {
		return nil, err
	}
	return c, nil
}

// SecretIDFile is the second file of the approle line.
func (c *CoreDNS) SecretIDFile() string { return filepath.Join(c.dir, "secret-id") }

// Addr is the server's address on 127.0.0.1.
func (c *CoreDNS) Addr() netip.AddrPort { return c.Config.Port.V4() }

// HTTPURL is where the HTTP API is, if Config has a port for it and no http_tls.
func (c *CoreDNS) HTTPURL() string { return "http://" + c.Config.HTTP.V4().String() }

// Bind is the bind line of the server's block.
func Bind() string {
	if port.HasIPv6() {
		return "bind 127.0.0.1 ::1"
	}
	return "bind 127.0.0.1"
}

// WriteCorefile writes Config to the Corefile. Its paths are relative to the server's working directory.
func (c *CoreDNS) WriteCorefile() error {
	plugin := []string{
		"openbao " + cmp.Or(c.Config.OpenBao, c.site.Host.Addr), "mount " + cmp.Or(c.Config.Mount, c.site.Mount), "data_dir data",
	}
	if c.Config.AppRole {
		plugin = append(plugin, "approle role-id secret-id")
	} else {
		plugin = append(plugin, "token_file token")
	}
	if c.Config.Refresh != 0 {
		plugin = append(plugin, "refresh "+c.Config.Refresh.String())
	}
	if c.Config.HTTP != nil {
		plugin = append(plugin, "http "+c.Config.HTTP.V4().String())
	}
	block := append([]string{"errors", "prometheus " + c.metrics.V4().String()}, c.Config.Block...)
	if !c.Config.Wildcard {
		block = append(block, Bind())
	}
	block = append(block, braces("tenantzone", append(plugin, c.Config.Plugin...))...)
	lines := append(braces(fmt.Sprintf(".:%d", c.Config.Port.Number()), block), c.Config.After...)
	return WriteFile(filepath.Join(c.dir, "Corefile"), strings.Join(lines, "\n")+"\n")
}

func braces(head string, body []string) []string {
	lines := []string{head + " {"}
	for _, line := range body {
		lines = append(lines, "    "+line)
	}
	return append(lines, "}")
}

// Start runs the server, again after Process.Stop or Process.Kill, and waits until it listens. It does not wait for
// the feed: see WaitFirstPoll.
func (c *CoreDNS) Start(ctx context.Context) error {
	binary, err := Binary(CoreDNSBinary)
	if err != nil {
		return err
	}
	if err := c.WriteCorefile(); err != nil {
		return err
	}
	command := slices.Concat(c.Config.Launcher, []string{binary, "-conf", "Corefile"})
	cmd := exec.Command(command[0], command[1:]...)
	cmd.Dir, cmd.Env = c.dir, Environ()
	process, err := proc.Start(cmd, filepath.Join(c.dir, "coredns.log"))
	if err != nil {
		return err
	}
	c.Process = process
	return process.WaitFor(ctx, "CoreDNS to listen", func(ctx context.Context) error {
		// CoreDNS prints its version last of all, when every listener is up and a signal is safe to send.
		if !strings.Contains(process.OwnLog(), "CoreDNS-") {
			return errors.New("it has not printed its banner")
		}
		conn, err := new(net.Dialer).DialContext(ctx, "tcp", c.Addr().String())
		if err != nil {
			return err
		}
		return conn.Close()
	})
}

// ErrReloadRefused is wrapped, with the log's explanation, when the server rejects a Corefile and keeps the old one.
var ErrReloadRefused = errors.New("CoreDNS refused the Corefile")

// Reload writes Config, sends SIGUSR1, and waits for the outcome.
func (c *CoreDNS) Reload(ctx context.Context) error {
	before := len(c.Process.Log())
	if err := c.WriteCorefile(); err != nil {
		return err
	}
	if err := c.Process.Signal(syscall.SIGUSR1); err != nil {
		return err
	}
	var outcome error
	err := c.Process.WaitFor(ctx, "the reload", func(context.Context) error {
		log := c.Process.Log()[before:]
		if _, why, refused := strings.Cut(log, "[ERROR] SIGUSR1: "); refused {
			outcome = fmt.Errorf("%w: %s", ErrReloadRefused, why)
		} else if !strings.Contains(log, "Reloading complete") {
			return errors.New("the log shows no outcome")
		}
		return nil
	})
	return cmp.Or(err, outcome)
}

// StartEmpty has the running server take its pools over from whichever store had them.
func (c *CoreDNS) StartEmpty(ctx context.Context) error {
	binary, err := Binary(CoreDNSBinary)
	if err != nil {
		return err
	}
	if output, err := exec.CommandContext(ctx, binary, "tenantzone", "start-empty", "-data-dir", c.DataDir).CombinedOutput(); err != nil {
		return fmt.Errorf("start-empty: %w: %s", err, output)
	}
	return nil
}

// Close stops the server. Its files stay.
func (c *CoreDNS) Close() {
	if c.Process != nil {
		c.Process.Stop()
	}
	c.metrics.Release()
}
