package dnsserver

import (
	"net/netip"

	"github.com/tenantzone/tenantzone/integration/internal/proc"
)

// Watch returns a Server by which to pause, measure and profile a process that the caller has started, and will stop.
// profiler is the zero value if it has none.
func Watch(name string, process *proc.Process, profiler netip.AddrPort) *Server {
	return &Server{Name: name, Process: process, profiler: profiler}
}
