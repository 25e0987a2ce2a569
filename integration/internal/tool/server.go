package tool

import (
	"context"
	"errors"
	"net/netip"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/tenantzone/tenantzone/integration/internal/proc"
	"github.com/tenantzone/tenantzone/integration/internal/stack"
)

// Server is a DNS server that keeps its files from one run to the next.
type Server struct {
	Addr netip.AddrPort
	// Process is the latest run. Its log holds all that the server has logged.
	Process *proc.Process

	name, dir string
	command   []string
	// ready is what the server logs once it answers.
	ready string
}

// Start runs the server again after Process.Stop or Process.Kill.
func (s *Server) Start(t testing.TB) {
	t.Helper()
	cmd := exec.Command(s.command[0], s.command[1:]...)
	cmd.Dir = s.dir
	process, err := proc.Start(cmd, filepath.Join(s.dir, "server.log"))
	require.NoError(t, err)
	first := s.Process == nil
	s.Process = process
	t.Cleanup(func() {
		process.Stop()
		if first && t.Failed() {
			t.Logf("%s's log:\n%s", s.name, proc.Tail(process.Log()))
		}
	})
	require.NoError(t, process.WaitFor(t.Context(), s.name+" to start", func(context.Context) error {
		if !strings.Contains(process.OwnLog(), s.ready) {
			return errors.New("it has not said so")
		}
		return nil
	}))
}

func (s *Server) save(t testing.TB, files map[string]string) {
	t.Helper()
	for name, text := range files {
		require.NoError(t, stack.WriteFile(filepath.Join(s.dir, name), text))
	}
}
