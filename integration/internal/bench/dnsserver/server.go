// Package dnsserver runs our DNS server and its peers on loopback, on one core, with the same zones and keys. Each
// syncs an update to disk before it answers, and logs to a file as much as it does by default.
package dnsserver

import (
	"context"
	"fmt"
	"net/netip"
	"syscall"
	"time"

	"github.com/tenantzone/tenantzone/integration/internal/bench/dnsload"
	"github.com/tenantzone/tenantzone/integration/internal/bench/machine"
	"github.com/tenantzone/tenantzone/integration/internal/proc"
)

// Server is one that has its zones on disk.
type Server struct {
	Name    string
	Addr    netip.AddrPort
	Tenants []dnsload.Tenant
	// Process is the latest run.
	Process *proc.Process
	// TLSAddr is set by ServeTLS.
	TLSAddr netip.AddrPort

	cores  machine.Cores
	paused bool
	launch func(context.Context) (*proc.Process, error)
	// configureTLS takes effect at the next start. It is nil for a server that has no TLS.
	configureTLS func(tlsListener) error
	// dir has the server's files, and command starts a peer.
	dir      string
	command  []string
	features features
	// configureFeature takes effect at the next start.
	configureFeature func(before, lines string) error
	// release gives up what the server holds beside its process.
	release []func()
	// profiler is the address of Go's profiler, if it is on.
	profiler netip.AddrPort
}

// Restart stops the server if it runs, and starts it. It must not be paused.
// It returns the time from the start until 100 zones, spread over all, have answered rightly.
func (s *Server) Restart(ctx context.Context) (time.Duration, error) {
	took, err := s.RestartBusy(ctx)
	if err != nil {
		return 0, err
	}
	return took, s.Settle(ctx)
}

// RestartBusy is Restart, but does not wait for the work that the server goes on with.
func (s *Server) RestartBusy(ctx context.Context) (took time.Duration, err error) {
	if s.Process != nil {
		s.Process.Stop()
	}
	began := time.Now()
	if s.Process, err = s.launch(ctx); err != nil {
		return 0, err
	}
	if err := s.Process.WaitFor(ctx, s.Name+" to serve", s.serves); err != nil {
		return 0, err
	}
	took = time.Since(began)
	return took, s.cores.Confine(s.Process.PID())
}

func (s *Server) serves(ctx context.Context) error {
	for i := len(s.Tenants) - 1; i >= 0; i -= max(len(s.Tenants)/100, 1) {
		// No update touches a zone's last host.
		t := s.Tenants[i]
		if err := dnsload.Expect(ctx, s.Addr, t.Record(t.Records-1)); err != nil {
			return err
		}
	}
	return nil
}

// Pause keeps the server off its core, if it runs. An idle one has timers: BIND works for a second, seconds after a flood.
func (s *Server) Pause() {
	s.paused = s.Process != nil && s.Process.Signal(syscall.SIGSTOP) == nil
}

// Resume undoes Pause, and lets the server catch up.
func (s *Server) Resume(ctx context.Context) error {
	if !s.paused {
		return nil
	}
	s.paused = false
	if err := s.Process.Signal(syscall.SIGCONT); err != nil {
		return err
	}
	return s.Settle(ctx)
}

// Settle waits until the server has done the work that it put off, so that no other measurement pays for it.
func (s *Server) Settle(ctx context.Context) error {
	const window = 100 * time.Millisecond
	return s.Process.WaitFor(ctx, s.Name+" to be idle", func(context.Context) error {
		used, err := s.CPUDuring(func() error { time.Sleep(window); return nil })
		if err == nil && used > window/10 {
			return fmt.Errorf("it used %s of CPU in %s", used, window)
		}
		return err
	})
}

// CPUDuring is the CPU time that the server uses while work runs.
func (s *Server) CPUDuring(work func() error) (time.Duration, error) {
	before, err := machine.CPU(s.Process.PID())
	if err != nil {
		return 0, err
	}
	if err := work(); err != nil {
		return 0, err
	}
	after, err := machine.CPU(s.Process.PID())
	return after - before, err
}

// Resident is the server's resident memory, in millions of bytes.
func (s *Server) Resident() (float64, error) { return machine.Resident(s.Process.PID()) }

// Close kills the server. Its files stay.
func (s *Server) Close() {
	if s.Process != nil {
		s.Process.Kill() // which a paused one obeys too
	}
	for _, release := range s.release {
		release()
	}
}
