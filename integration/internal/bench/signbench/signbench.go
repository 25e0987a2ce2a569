// Package signbench measures the secrets engine on a real host with Raft storage, beside the built-in PKI.
package signbench

import "github.com/tenantzone/tenantzone/integration/internal/bench/report"

// Settings is what a run is given.
type Settings struct {
	Report *report.Report
	// Host is the path of OpenBao or Vault.
	Host string
	// Dir is a folder for the hosts' files.
	Dir string
	// Runs is how many runs a median is taken of.
	Runs int
	// Quick makes the sizes tiny.
	Quick bool
}

// size returns n, or a fiftieth of it in a quick run.
func (s Settings) size(n int) int {
	if s.Quick {
		return max(n/50, 1)
	}
	return n
}
